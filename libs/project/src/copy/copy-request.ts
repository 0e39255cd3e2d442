import type { LoadType } from '#model';

/** One end of a copy. */
export interface CopyEnd {
  /** A URL, the path of a file or a folder, or the name of a connection type followed by a colon. */
  location: string;
  /** Further settings of the connection, by dotted names such as `ssh.host`. */
  settings?: Record<string, string>;
}

/** What `millrace copy` is asked to do. The names are those of its flags. */
export interface CopyRequest extends CopyChoices {
  source: CopyEnd;
  target: CopyEnd;
  plugins?: string[];
}

/** What a copy is asked to do between its two ends. */
export interface CopyChoices {
  /** The name of its mapping, if that is not `COPY_MAPPING`. */
  name?: string;
  tables?: string[];
  exclude?: string[];
  schemas?: string[];
  targetSchema?: string;
  targetTable?: string;
  load?: LoadType;
  key?: string[];
  cursor?: string;
  replace?: boolean;
  follow?: boolean;
}

/** The name of a copy's one mapping. Its connections are `source` and `target`. */
export const COPY_MAPPING = 'copy';
