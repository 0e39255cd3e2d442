import { z } from 'zod';
import { type ConnectionWith, fileSettingsSchema } from '#model';
import { placeFields } from '#kits/files/settings';

export const fileSettings = z.strictObject({ ...placeFields, ...fileSettingsSchema.shape });

export type FileConfig = ConnectionWith<typeof fileSettings>;
