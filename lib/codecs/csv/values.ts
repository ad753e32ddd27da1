/** The two kinds of value whose CSV text is not their canonical text. */
import type { Cells } from "../../model/row.ts";
import { MAX_LEADING_ZEROS, MAX_WHOLE_DIGITS } from "../field-styles.ts";

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

export function binaryText(cells: Cells, index: number, encoding: "base64" | "hex"): string {
  return Buffer.from(cells.value(index) as string, "latin1").toString(encoding);
}

/** Whether Go would print this canonical float with an exponent. */
export function needsExponent(bytes: Buffer, start: number, end: number): boolean {
  const first = bytes[start] === MINUS ? start + 1 : start;
  let at = first;
  if (bytes[first] !== ZERO) {
    while (at < end && bytes[at] !== POINT) at++;
    return at - first > MAX_WHOLE_DIGITS;
  }
  for (at = first + 2; at < end && bytes[at] === ZERO; ) at++;
  return at < end && at - first - 2 > MAX_LEADING_ZEROS;
}

/** `1234567` as `1.234567e+06`, with the very same digits. */
export function exponentText(canonical: string): string {
  const sign = canonical.startsWith("-") ? "-" : "";
  const [whole = "", fraction = ""] = canonical.slice(sign.length).split(".");
  const first = (whole + fraction).search(/[1-9]/);
  const digits = (whole + fraction).slice(first).replace(/0+$/, "");
  const exponent = whole.length - 1 - first;
  const mantissa = digits.length > 1 ? `${digits[0]}.${digits.slice(1)}` : digits;
  return `${sign}${mantissa}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}
