import { z } from 'zod';
import { type ConnectionWith, urlSchema } from '#model';
import { hasAddress, NO_ADDRESS, serverFields } from '#kits/database/settings';

export const postgresSettings = z
  .strictObject({ url: urlSchema(['postgres://', 'postgresql://']), ...serverFields })
  .refine(hasAddress, NO_ADDRESS);

export type PostgresConfig = ConnectionWith<typeof postgresSettings>;
