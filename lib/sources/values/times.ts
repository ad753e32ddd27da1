/** Dates and times written as text, in MySQL's form or in ISO 8601. */
import { type TimeZone, timeZone } from "../../model/time-zone.ts";
import { DATE, DATETIME, MAX_SCALE, NOTHING, TIME, ZULU_DATETIME } from "./forms.ts";
import type { Reading, ValueReader } from "./reader.ts";

/** No calendar is asked, since MySQL can store `2020-00-00` and `2020-02-31`. */
const DAY = String.raw`\d{4}-(?:0\d|1[0-2])-(?:[0-2]\d|3[01])`;
const CLOCK = String.raw`(?:[01]\d|2[0-3]):[0-5]\d`;
const SECONDS = String.raw`(?:(:[0-5]\d)(?:\.(\d{1,9}))?)?`;
const DATE_TEXT = new RegExp(String.raw`^(${DAY})(?:[ T]00:00:00(?:\.0+)?)?Z?$`);
const DATETIME_TEXT = new RegExp(`^(${DAY})(?:[ T](${CLOCK})${SECONDS})?(Z|[+-]${CLOCK})?$`);
const TIME_TEXT = new RegExp(String.raw`^(-?)(\d{1,3})(:[0-5]\d)${SECONDS}Z?$`);
const MAX_TIME_HOURS = 838;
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
      const utc = offset === "Z" ? local : (offset ? timeZone(offset) : zone).toUtc(local);
      // The move may have left the years 0 to 9999.
      if (utc !== local && !DATETIME_TEXT.test(utc)) throw reading.refusal();
      return utc;
    },
  };
}

export function timeReader(reading: Reading): ValueReader {
  return {
    shortcut: { keeps: TIME, digits: reading.type.scale },
    convert(text) {
      const [, sign, hours, minutes, seconds = ":00", fraction = ""] = TIME_TEXT.exec(text) ?? [];
      if (!hours || Number(hours) > MAX_TIME_HOURS) throw reading.refusal();
      const size = `${String(Number(hours)).padStart(2, "0")}${minutes}${seconds}${scaledFraction(fraction, reading)}`;
      return /[1-9]/.test(size) ? sign + size : size;
    },
  };
}
