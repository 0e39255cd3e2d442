import type { ConnectorRegistry } from '#model';
import { loadConnectors } from './load-connectors.js';

/** Every built-in connector. Importing this loads them all, which a command avoids with `#connectors/load`. */
export const connectors: ConnectorRegistry = await loadConnectors();
