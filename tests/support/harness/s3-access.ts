import { S3Client } from '@aws-sdk/client-s3';
import { offlineEnvironment } from './offline-environment.js';

export interface S3Access {
  client: S3Client;
  env: Record<string, string>;
}

const region = 'us-east-1';

/** Takes a URL of the form http://key:secret@host:port. */
export function s3Access(serverUrl: string): S3Access {
  const { origin: endpoint, username, password } = new URL(serverUrl);
  const credentials = { accessKeyId: decodeURIComponent(username), secretAccessKey: decodeURIComponent(password) };
  return {
    client: new S3Client({ endpoint, region, credentials, forcePathStyle: true }),
    env: {
      ...offlineEnvironment,
      AWS_ENDPOINT_URL: endpoint,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_REGION: region,
    },
  };
}
