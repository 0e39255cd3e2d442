import { z } from 'zod';
import { type ConnectionWith, secret, textSchema } from '#model';
import { webFields } from '#kits/http/settings';

/** It becomes part of a host's name, so nothing else may pass for one. */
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
