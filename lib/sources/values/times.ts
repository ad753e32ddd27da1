/** Dates and times written as text, in MySQL's form or in ISO 8601. */
import { type TimeZone, timeZone } from "../../model/time-zone.ts";
import { DATE, DATETIME, MAX_SCALE, NOTHING, TIME, ZULU_DATETIME } from "./forms.ts";
import type { Reading, ValueReader } from "./reader.ts";

const DATE_TEXT = /^(\d{4}-[01]\d-[0-3]\d)(?:[ T]00:00:00(?:\.0+)?)?Z?$/;
const DATETIME_TEXT =
  /^(\d{4}-[01]\d-[0-3]\d)(?:[ T]([0-2]\d:[0-5]\d)(?:(:[0-5]\d)(?:\.(\d{1,9}))?)?)?(Z|[+-]\d\d:\d\d)?$/;
const TIME_TEXT = /^(-?)(\d{1,3})(:[0-5]\d)(?:(:[0-5]\d)(?:\.(\d{1,9}))?)?Z?$/;
const UTC = timeZone("UTC");

/** The point and the declared number of digits. Dropping a digit other than 0 is refused. */
export function scaledFraction(digits: string, { type, refusal }: Reading): string {
  const scale = type.scale ?? Math.min(digits.length, MAX_SCALE);
  if (digits.length > scale && /[1-9]/.test(digits.slice(scale))) throw refusal();
  return scale === 0 ? "" : `.${digits.slice(0, scale).padEnd(scale, "0")}`;
}

export function dateReader({ refusal }: Reading): ValueReader {
  return {
    shortcut: { keeps: DATE },
    convert(text) {
      const date = DATE_TEXT.exec(text)?.[1];
      if (!date) throw refusal();
      return date;
    },
  };
}

/** `zone` is that of text which names none. */
export function datetimeReader(reading: Reading, zone: TimeZone = UTC): ValueReader {
  const isInstant = reading.type.name === "timestamp";
  return {
    shortcut: { keeps: zone.isUtc ? DATETIME : NOTHING, rewrites: ZULU_DATETIME, digits: reading.type.scale },
    convert(text) {
      const [, date, minutes = "00:00", seconds = ":00", fraction = "", offset] = DATETIME_TEXT.exec(text) ?? [];
      if (!date || (offset && offset !== "Z" && !isInstant)) throw reading.refusal();
      const local = `${date} ${minutes}${seconds}${scaledFraction(fraction, reading)}`;
      return offset === "Z" ? local : (offset ? timeZone(offset) : zone).toUtc(local);
    },
  };
}

export function timeReader(reading: Reading): ValueReader {
  return {
    shortcut: { keeps: TIME, digits: reading.type.scale },
    convert(text) {
      const [, sign, hours, minutes, seconds = ":00", fraction = ""] = TIME_TEXT.exec(text) ?? [];
      if (!hours) throw reading.refusal();
      const size = `${String(Number(hours)).padStart(2, "0")}${minutes}${seconds}${scaledFraction(fraction, reading)}`;
      return /[1-9]/.test(size) ? sign + size : size;
    },
  };
}
