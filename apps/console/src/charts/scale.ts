/** Rounds up to a number whose half is also round, for a chart's scale. */
export function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((factor) => factor * unit >= value) ?? 10);
}
