/** The canonical text of FLOAT and DOUBLE values: the shortest digits that read back at that width, no exponent. */

/** Up to this many significant digits, every decimal in a FLOAT's normal range survives the trip through one. */
export const FLOAT_SAFE_DIGITS = 6;
export const DOUBLE_SAFE_DIGITS = 15;
const FLOAT_MAX_DIGITS = 9;
const SMALLEST_NORMAL_FLOAT = 2 ** -126;

/** `value` must be finite. Negative zero is `0`, since not every producer keeps the sign. */
export function doubleText(value: number): string {
  const text = String(value);
  const mark = text.indexOf("e");
  if (mark < 0) return text;
  const sign = value < 0 ? "-" : "";
  const digits = text.slice(sign.length, mark).replace(".", "");
  const exponent = Number(text.slice(mark + 1));
  return sign + (exponent < 0 ? `0.${"0".repeat(-exponent - 1)}${digits}` : digits.padEnd(exponent + 1, "0"));
}

/** Rounds `value` to 32 bits first, so `3.140000104904175` is `3.14`. It must be finite at that width. */
export function floatText(value: number): string {
  const single = Math.fround(value);
  const fewest = Math.abs(single) < SMALLEST_NORMAL_FLOAT ? 1 : FLOAT_SAFE_DIGITS;
  for (let digits = fewest; digits < FLOAT_MAX_DIGITS; digits++) {
    const rounded = Number(single.toPrecision(digits));
    if (Math.fround(rounded) === single) return doubleText(rounded);
  }
  return doubleText(Number(single.toPrecision(FLOAT_MAX_DIGITS)));
}
