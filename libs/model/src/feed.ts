import type { CdcSettings } from './config/cdc.js';

export interface FeedName extends CdcSettings {
  /** Whose slot it is: a mapping's or a wildcard's name. */
  name: string;
  /** Ends the default name of the slot, so that each target has its own. Slots from state format 1 have none. */
  suffix?: string;
}

/** Who reads a source's log. Readers under one `name` share a slot, which waits for the slowest. */
export interface FeedUse extends FeedName {
  /** One for each table. It is `name` itself only if there are no others. */
  reader: string;
}

export interface DroppedFeed extends FeedName {
  reader?: string;
  /** Nothing is dropped if the reader has been acknowledged past this position, since another target then reads it. */
  unlessPast?: string;
}

export interface SourceSlot {
  name: string;
  /** How much of its log the source keeps for it. */
  lagBytes: number;
  /** The readers for which it waits, as far as their publications tell. */
  readers: string[];
}
