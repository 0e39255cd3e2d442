import { connectors } from '#connectors';
import { connectionSchemaOf } from '#model';

/** Accepts a connection of any built-in type. */
export const connectionSchema = connectionSchemaOf(connectors);
