import cronstrue from 'cronstrue';

/** The first value and the number of values of the seconds, minutes, hours, days of the month and months. */
const RANGES = [
  [0, 60],
  [0, 60],
  [0, 24],
  [1, 31],
  [1, 12],
] as const;

export function cronInWords(cron: string): string | undefined {
  const fields = cron.trim().split(/\s+/);
  const ranges = RANGES.slice(fields.length === 6 ? 0 : 1);
  const exact = fields.map((field, index) => withStepsListed(field, ranges[index]));
  try {
    return cronstrue.toString(exact.join(' '), { use24HourTimeFormat: true, verbose: true });
  } catch {
    return undefined;
  }
}

/** A step starts anew with each hour, day or month. One that does not divide it is no interval, so its values are listed. */
function withStepsListed(field: string, range?: (typeof RANGES)[number]): string {
  if (!range) return field;
  const [first, size] = range;
  return field.replace(/(?<=^|,)(\*|\d+)\/([1-9]\d*)(?=,|$)/g, (written, from: string, by: string) => {
    const [start, step] = [from === '*' ? first : Number(from), Number(by)];
    if (size % step === 0 && step < size) return written;
    return Array.from({ length: Math.ceil((first + size - start) / step) }, (_, index) => start + index * step).join();
  });
}
