/** Each half of the significand has at most nine digits, which no conversion to text rounds. */
const HALF = 2 ** 28;
const SPLIT = /^(-?\d+) (-?\d+) (-?\d+)$/;

/**
 * Snowflake promises only about 15 digits of a float as text, and a double needs up to 17. So where `text` does not
 * convert back to `value`, this gives the two halves of its significand and its binary exponent instead.
 */
export function exactFloatText(value: string, text: string): string {
  const exponent = `(floor(ln(abs(${value})) / ln(CAST(2 AS FLOAT))) - 53)`;
  const twoTo = (power: string): string => `power(CAST(2 AS FLOAT), ${power})`;
  // The value is scaled in two steps, since the whole power of two may be outside the range of a
  // float.
  const significand = `(${value} * ${twoTo(`-floor(${exponent} / 2)`)} * ${twoTo(`-ceil(${exponent} / 2)`)})`;
  const high = `floor(${significand} / ${HALF})`;
  const parts = [high, `${significand} - ${high} * ${HALF}`, exponent].map(
    (part) => `CAST(CAST(${part} AS BIGINT) AS VARCHAR)`,
  );
  const isExact = `${value} IN (0, 'NaN'::FLOAT, 'inf'::FLOAT, '-inf'::FLOAT) OR CAST(${text} AS FLOAT) = ${value}`;
  return `CASE WHEN ${isExact} THEN ${text} ELSE ${parts.join(" || ' ' || ")} END`;
}

/** Converts a result of `exactFloatText` to decimal text. */
export function readExactFloat(text: string): string {
  const [, high, low, power] = SPLIT.exec(text) ?? [];
  if (high === undefined) return text;
  const exponent = Number(power) / 2;
  return String((Number(high) * HALF + Number(low)) * 2 ** Math.floor(exponent) * 2 ** Math.ceil(exponent));
}
