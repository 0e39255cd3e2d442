import type { CdcSettings } from './config/cdc.js';

export interface FeedName extends CdcSettings {
  /** The name of the mapping or the wildcard that owns the slot. */
  name: string;
  /** The end of the slot's default name, which gives each target its own slot. Slots from state format 1 have none. */
  suffix?: string;
}

/** Names a reader of a source's log. Readers under one `name` share a slot, which waits for the slowest. */
export interface FeedUse extends FeedName {
  /** Each table has its own reader. It equals `name` only if the slot has no other readers. */
  reader: string;
}

export interface DroppedFeed extends FeedName {
  reader?: string;
  /** Nothing is dropped if the reader has been acknowledged past this position, since another target then reads it. */
  unlessPast?: string;
}

export interface SourceSlot {
  name: string;
  /** How many bytes of log the source keeps for the slot. */
  lagBytes: number;
  /** The readers that the slot waits for, as far as their publications tell. */
  readers: string[];
}
