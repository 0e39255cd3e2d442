import { z } from 'zod';
import { type ConnectionWith, urlSchema } from '#model';
import { hasAddress, NO_ADDRESS, serverFields } from '#kits/database/settings';

export const mysqlSettings = z
  .strictObject({ url: urlSchema(['mysql://', 'mariadb://']), ...serverFields })
  .refine(hasAddress, NO_ADDRESS);

export type MysqlConfig = ConnectionWith<typeof mysqlSettings>;
