import { createHash } from 'node:crypto';
import { S3Client, S3ServiceException } from '@aws-sdk/client-s3';
import { type ErrorCode, messageOf, MillraceError } from '#model';

/** Settings that are unset come from the AWS SDK's environment variables and files. */
export interface S3Settings {
  endpoint?: string;
  region?: string;
  accessKeyId?: string;
  secretAccessKey?: string;
  sessionToken?: string;
}

const FINAL_ERRORS: Record<string, ErrorCode> = {
  NoSuchBucket: 'not_found',
  NoSuchKey: 'not_found',
  AccessDenied: 'permission_denied',
  InvalidAccessKeyId: 'login_refused',
  SignatureDoesNotMatch: 'login_refused',
  CredentialsProviderError: 'login_refused',
  XMinioStorageFull: 'disk_full',
  QuotaExceeded: 'disk_full',
};

const NEED_MD5 = ['PutObjectCommand', 'UploadPartCommand', 'DeleteObjectsCommand'];

/** Splits an s3:// URL. The prefix is empty or ends in a slash. */
export function parseS3Url(url: string): { bucket: string; prefix: string } {
  const [bucket = '', ...folders] = url.slice('s3://'.length).split('/').filter(Boolean);
  return { bucket, prefix: folders.map((folder) => `${folder}/`).join('') };
}

export function createS3Client(settings: S3Settings = {}): S3Client {
  const { env } = process;
  const { endpoint, region, accessKeyId, secretAccessKey = '', sessionToken } = settings;
  // The instance metadata service is asked for credentials only if the user sets this variable to
  // false.
  env.AWS_EC2_METADATA_DISABLED ??= 'true';
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const customEndpoint = Boolean(endpoint ?? env.AWS_ENDPOINT_URL_S3 ?? env.AWS_ENDPOINT_URL);
  const client = new S3Client({
    endpoint,
    forcePathStyle: customEndpoint,
    region: region ?? env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? (customEndpoint ? 'us-east-1' : undefined),
    credentials: accessKeyId === undefined ? undefined : { accessKeyId, secretAccessKey, sessionToken },
    // Manifests carry checksums, and many S3-compatible servers lack the SDK's newer ones.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 120_000 },
  });
  sendContentMd5(client);
  return client;
}

/**
 * The SDK no longer sends Content-MD5. Many S3-compatible servers refuse DeleteObjects without it, and a bucket with
 * Object Lock refuses an upload that has no checksum.
 */
function sendContentMd5(client: S3Client): void {
  client.middlewareStack.add(
    (next, { commandName = '' }) =>
      (call) => {
        const { body, headers } = call.request as { body?: unknown; headers: Record<string, string> };
        if (NEED_MD5.includes(commandName) && (typeof body === 'string' || body instanceof Uint8Array)) {
          headers['content-md5'] = createHash('md5').update(body).digest('base64');
        }
        return next(call);
      },
    { step: 'build' },
  );
}

/** Converts an S3 error. `transientCode` is used for any error that a retry may cure. */
export function explainS3Error(error: unknown, transientCode: ErrorCode): MillraceError {
  if (error instanceof MillraceError) return error;
  return new MillraceError((error instanceof Error && FINAL_ERRORS[error.name]) || transientCode, messageOf(error));
}

export function nullOn(name: string): (error: unknown) => null {
  return (error) => {
    if (error instanceof S3ServiceException && error.name === name) return null;
    throw error;
  };
}
