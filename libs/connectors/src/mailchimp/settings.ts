import { z } from 'zod';
import { type ConnectionWith, secret, textSchema } from '#model';
import { webFields } from '#kits/http/settings';

/**
 * Extracts the data center from an API key. The pattern is strict, since the result becomes part of
 * a host name.
 */
export function mailchimpDataCenter(apiKey: string): string | undefined {
  return /^\w+-([a-z]{2,4}\d{1,3})$/.exec(apiKey)?.[1];
}

export const mailchimpSettings = z
  .strictObject({ apiKey: secret(textSchema), ...webFields })
  .refine(
    ({ apiKey, endpoint }) => endpoint ?? mailchimpDataCenter(apiKey),
    '"apiKey" must end in its data center, such as -us6',
  );

export type MailchimpConfig = ConnectionWith<typeof mailchimpSettings>;
