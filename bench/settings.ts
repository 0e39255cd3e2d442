interface Flags {
  rows: number;
  rounds: number;
  /** Of the small ones. */
  tables: number;
  /** The most processes of the scale-out. */
  extractors: number;
  /** How long the heaviest traffic is followed. */
  seconds: number;
  /** A commit whose build takes the place of each route's baseline. */
  beside?: string;
}

/** As scripts/bench.js read them. */
export const FLAGS = JSON.parse(process.env.MILLRACE_BENCH ?? '') as Flags;
