import { timeZone } from "../../model/time-zone.ts";
import { plainReader } from "../values/plain.ts";
import { GIVE_SCHEMA, NO_SHORTCUT, type Reading, type ValueReader } from "../values/reader.ts";
import { datetimeReader } from "../values/times.ts";

const ORDINAL = /^-?\d{1,20}$/;

export function canalReader(reading: Reading): ValueReader {
  const { name } = reading.type;
  if (name === "enum" || name === "set") return labelReader(reading);
  if (name === "timestamp") return datetimeReader(reading, timeZone(reading.source.timeZone));
  return name === "json" ? documentReader(reading) : plainReader(reading);
}

/** A JSON NOT NULL column that was given no value is empty in the binlog, and MySQL reads it as JSON's `null`. */
function documentReader(reading: Reading): ValueReader {
  const plain = plainReader(reading);
  return { shortcut: NO_SHORTCUT, convert: (text, literal) => plain.convert(text || "null", literal) };
}

/** An ENUM comes as its index and a SET as its bit mask. Some forks send labels, which are taken where they differ. */
function labelReader({ type, refusal }: Reading): ValueReader {
  const { labels } = type;
  const isSet = type.name === "set";
  return {
    shortcut: NO_SHORTCUT,
    convert(text) {
      if (!ORDINAL.test(text)) {
        const sent = isSet ? text.split(",") : [text];
        if (text === "" || !labels || sent.every((label) => labels.includes(label))) return text;
        throw refusal();
      }
      if (text === "0") return "";
      if (!labels)
        throw refusal("is a number whose label is unknown", `${GIVE_SCHEMA} Or set TiCDC's content-compatible.`);
      const value = isSet ? setOf(BigInt.asUintN(64, BigInt(text)), labels) : labels[Number(text) - 1];
      if (value === undefined) throw refusal();
      return value;
    },
  };
}

function setOf(mask: bigint, labels: readonly string[]): string | undefined {
  const bits = [...mask.toString(2)].reverse();
  return bits.length > labels.length ? undefined : labels.filter((_, index) => bits[index] === "1").join(",");
}
