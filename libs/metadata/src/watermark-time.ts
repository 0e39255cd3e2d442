const MOMENT = /^([1-9]\d{3}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|([+-]\d\d):?(\d\d)?)?)?$/;

/** Parses a watermark that is an ISO date or time, and returns null for any other. A time without a zone is UTC. */
export function timeOfWatermark(watermark: string | null): Date | null {
  const [, date, time = '00:00', hours = '+00', minutes = '00'] = MOMENT.exec(watermark ?? '') ?? [];
  const moment = new Date(date ? `${date}T${time}${hours}:${minutes}` : NaN);
  return Number.isNaN(moment.getTime()) ? null : moment;
}
