/** Numbers written in decimal digits, as text or as bare JSON. */
import type { ColumnType, TypeName } from "../../model/column-type.ts";
import { DOUBLE_SAFE_DIGITS, doubleText, FLOAT_SAFE_DIGITS, floatText } from "../../model/float.ts";
import { COUNT, DECIMAL, FLOAT, INTEGER } from "./forms.ts";
import type { Reading, ValueReader } from "./reader.ts";

const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i;
/** Room for any DOUBLE written out in full. */
const MAX_NUMBER_LENGTH = 1100;
const INTEGER_BITS: Partial<Record<TypeName, number>> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32 };

export function isNumber(text: string): boolean {
  return text.length <= MAX_NUMBER_LENGTH && NUMBER.test(text);
}

/** Without exponent or padding, and with `scale` digits after the point. `undefined` if that would change it. */
export function decimalText(text: string, scale: number | undefined): string | undefined {
  if (text.length > MAX_NUMBER_LENGTH) return undefined;
  const [, sign, whole, fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const point = whole.length + Number(exponent);
  const digits = "0".repeat(Math.max(-point, 0)) + (whole + fraction).padEnd(point, "0");
  const before = digits.slice(0, Math.max(point, 0)).replace(/^0+/, "") || "0";
  let after = digits.slice(Math.max(point, 0));
  if (scale !== undefined) {
    if (/[1-9]/.test(after.slice(scale))) return undefined;
    after = after.slice(0, scale).padEnd(scale, "0");
  }
  return (sign === "-" && /[1-9]/.test(digits) ? "-" : "") + before + (after && `.${after}`);
}

/** Undoes a tool's respelling of a whole number as `7.0` or, where no digit can have been lost, `7e3`. */
export function wholeDigits(text: string): string {
  if (!/[.e]/i.test(text)) return text;
  const digits = decimalText(text, 0);
  return digits !== undefined && (!/e/i.test(text) || Number.isSafeInteger(Number(digits))) ? digits : text;
}

/** Also for BIT and YEAR. A negative value of an unsigned column has wrapped round, as in the binlog. */
export function integerReader({ type, refusal }: Reading): ValueReader {
  const unsigned = isUnsigned(type);
  const bits = wrappingBits(type);
  return {
    shortcut: { keeps: unsigned ? COUNT : INTEGER },
    convert(text, literal) {
      if (text === "true" || text === "false") return text === "true" ? "1" : "0";
      const digits = decimalText(text, 0);
      if (digits === undefined) throw refusal();
      const value = BigInt(digits);
      if (literal && /e/i.test(text) && !Number.isSafeInteger(Number(digits))) {
        throw refusal("has lost digits to an exponent", "With DMS, set UseLargeIntegerValue on the target endpoint.");
      }
      if (value >= 2n ** 64n || value < -(2n ** 63n)) throw refusal();
      if (!unsigned || value >= 0n) return digits;
      if (bits === undefined || BigInt.asIntN(bits, value) !== value) throw refusal();
      return String(BigInt.asUintN(bits, value));
    },
  };
}

function isUnsigned(type: ColumnType): boolean {
  return type.unsigned === true || type.name === "bit" || type.name === "year";
}

/** The width at which a signed reading of the binlog turns negative. A BIT must fill its bytes, and a YEAR never does. */
function wrappingBits({ name, length }: ColumnType): number | undefined {
  if (name === "bit") return length && length % 8 === 0 ? length : undefined;
  return name === "year" ? undefined : (INTEGER_BITS[name] ?? 64);
}

export function decimalReader({ type: { scale }, refusal }: Reading): ValueReader {
  return {
    shortcut: { keeps: DECIMAL, digits: scale },
    convert(text) {
      const value = decimalText(text, scale);
      if (value === undefined) throw refusal();
      return value;
    },
  };
}

export function floatReader({ type, refusal }: Reading): ValueReader {
  const isSingle = type.name === "float";
  return {
    shortcut: { keeps: FLOAT, digits: isSingle ? FLOAT_SAFE_DIGITS : DOUBLE_SAFE_DIGITS },
    convert(text) {
      const value = isNumber(text) ? Number(text) : Number.NaN;
      if (!Number.isFinite(isSingle ? Math.fround(value) : value)) throw refusal();
      return isSingle ? floatText(value) : doubleText(value);
    },
  };
}
