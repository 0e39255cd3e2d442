const REPORT = `process.on('exit', () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  console.error('peak kB', maxRSS);
  console.error('CPU microseconds', userCPUTime + systemCPUTime);
})`;

/** Makes a Node process print its peak resident memory and its CPU time as it ends. */
export const REPORT_PEAK = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(REPORT)}` };

/** Of the largest process, if the command has started others. */
export function peakMegabytes(output: string): number {
  const peaks = [...output.matchAll(/^peak kB (\d+)$/gm)].map(([, kilobytes]) => Number(kilobytes));
  return peaks.length > 0 ? Math.round((Math.max(...peaks) * 1024) / 1e6) : NaN;
}

export function cpuSeconds(output: string): number {
  return Number(/^CPU microseconds (\d+)$/m.exec(output)?.[1]) / 1e6;
}
