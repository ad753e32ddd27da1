/** Debezium's dates and times that are counts since 1970 or since midnight. */
import { DOUBLE_SAFE_DIGITS } from "../../model/float.ts";
import {
  daysToDate,
  MICROS_PER_SECOND,
  microsToTime,
  SECONDS_PER_DAY,
  secondsToDatetime,
} from "../../model/temporal.ts";
import { COUNTED_DATE, COUNTED_DATETIME, MAX_SCALE } from "../values/forms.ts";
import { wholeDigits } from "../values/numbers.ts";
import { type Reading, STRING_TAGS, type ValueReader } from "../values/reader.ts";
import { scaledFraction } from "../values/times.ts";

const COUNT = /^-?\d{1,22}$/;
/** 0000-01-01 and 9999-12-31. */
const FIRST_DAY = -719_528;
const LAST_DAY = 2_932_896;
const MAX_TIME_SECONDS = 839 * 3600;

/** How many of a count's last digits are a fraction of a second. */
function fractionDigitsOf({ type, wire, source }: Reading): number {
  if (wire?.name) return /\.Nano\w+$/.test(wire.name) ? 9 : /\.Micro\w+$/.test(wire.name) ? 6 : 3;
  const mode = source.debezium.timePrecision;
  if (mode === "connect") return 3;
  if (mode === "nanoseconds") return 9;
  return mode === "microseconds" || type.name === "time" || (type.scale ?? 0) > 3 ? 6 : 3;
}

/** Strings are left to `textual`. */
export function epochReader(reading: Reading, textual: ValueReader): ValueReader {
  const { type, refusal } = reading;
  const digits = fractionDigitsOf(reading);
  const perSecond = 10 ** digits;
  const fromCount = type.name === "date" ? dateOf : type.name === "time" ? timeOf : datetimeOf;

  function dateOf(count: string): string | undefined {
    const days = Number(count);
    return days >= FIRST_DAY && days <= LAST_DAY ? daysToDate(days) : undefined;
  }

  /** A long count is cut as text, since it can pass 2^53. */
  function split(count: string): [seconds: number, fraction: number] {
    if (count.length <= DOUBLE_SAFE_DIGITS) {
      const size = Math.abs(Number(count));
      return [Math.floor(size / perSecond), size % perSecond];
    }
    const size = count.replace("-", "");
    return [Number(size.slice(0, -digits)), Number(size.slice(-digits))];
  }

  function fractionOf(fraction: number): string {
    if (fraction === 0 && !type.scale) return "";
    const text = String(fraction).padStart(digits, "0");
    return scaledFraction(type.scale === undefined ? text.replace(/0+$/, "") : text, reading);
  }

  function timeOf(count: string): string | undefined {
    const [seconds, fraction] = split(count);
    if (seconds >= MAX_TIME_SECONDS) return undefined;
    return (Number(count) < 0 ? "-" : "") + microsToTime(seconds * MICROS_PER_SECOND, 0) + fractionOf(fraction);
  }

  function datetimeOf(count: string): string | undefined {
    let [seconds, fraction] = split(count);
    if (count.startsWith("-"))
      [seconds, fraction] = fraction === 0 ? [-seconds, 0] : [-seconds - 1, perSecond - fraction];
    const days = Math.floor(seconds / SECONDS_PER_DAY);
    return days >= FIRST_DAY && days <= LAST_DAY ? secondsToDatetime(seconds) + fractionOf(fraction) : undefined;
  }

  const rewrites = fromCount === datetimeOf ? COUNTED_DATETIME : fromCount === dateOf ? COUNTED_DATE : undefined;
  const isRewritten = (type.scale ?? 0) <= MAX_SCALE;
  return {
    shortcut: {
      ...textual.shortcut,
      tags: STRING_TAGS,
      rewrites: isRewritten ? rewrites : undefined,
      sentDigits: digits,
    },
    convert(text, literal) {
      if (!literal) return textual.convert(text, literal);
      const count = wholeDigits(text);
      const value = COUNT.test(count) ? fromCount(count) : undefined;
      if (value !== undefined) return value;
      throw refusal("is out of range", "Set time-precision under [source.debezium] to the connector's mode.");
    },
  };
}
