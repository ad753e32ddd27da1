/**
 * Debezium's encodings. A Connect schema names them; without one they follow from the column's type and the
 * connector's modes, which are taken to be the defaults unless `[source.debezium]` or the value says otherwise.
 */
import { familyOf } from "../../model/column-type.ts";
import { scaledText } from "../../model/decimal.ts";
import { LITERAL } from "../../model/row.ts";
import { MAX_DECIMAL_DIGITS } from "../../schema/widen.ts";
import { binaryReader, fromBase64, fromHex, unsignedOf } from "../values/binary.ts";
import { BASE64_DECIMAL, BASE64_OR_DIGITS, MAX_REWRITTEN_SCALE } from "../values/forms.ts";
import { decimalReader, decimalText, integerReader, isNumber } from "../values/numbers.ts";
import { plainReader } from "../values/plain.ts";
import { AS_IT_IS, GIVE_SCHEMA, NO_SHORTCUT, type Reading, type ValueReader } from "../values/reader.ts";
import { labelReader } from "./labels.ts";
import { epochReader } from "./times.ts";
import { withZeroTimestamp, withZeroYear } from "./zeros.ts";

/** Sent for a BLOB or TEXT that the binlog left out. */
const UNAVAILABLE = "__debezium_unavailable_value";
const UNAVAILABLE_BYTES = Buffer.from(UNAVAILABLE);
/** DECIMAL(65) takes 28 bytes. */
const MAX_DECIMAL_BASE64 = 40;
const SEND_SCHEMAS = "Or turn on schemas.enable in the connector.";

export function debeziumReader(reading: Reading): ValueReader {
  const { type } = reading;
  switch (familyOf(type)) {
    case "integer":
      return type.name === "bigint" && type.unsigned ? unsignedBigintReader(reading) : plainReader(reading);
    case "decimal":
      return encodedDecimalReader(reading);
    case "bit":
      return bitsReader(reading);
    case "year":
      return withZeroYear(plainReader(reading));
    case "date":
    case "time":
    case "datetime": {
      const reader = epochReader(reading, plainReader(reading));
      return type.name === "timestamp" ? withZeroTimestamp(reader) : reader;
    }
    case "enum":
    case "set":
      return reading.dialect ? plainReader(reading) : labelReader(reading);
    case "binary":
      return type.name === "geometry" ? binaryReader(reading, geometryOf) : encodedBinaryReader(reading);
    case "text":
      return textReader(reading);
    case "unknown":
      return untypedReader(reading);
    default:
      return plainReader(reading);
  }
}

function unavailable({ refusal }: Reading) {
  return refusal("was left out of the binlog", "Set binlog_row_image=FULL in MySQL, and write the row again.");
}

function textReader(reading: Reading): ValueReader {
  return {
    shortcut: { ...AS_IT_IS, unlessBeginning: UNAVAILABLE },
    convert(text) {
      if (text === UNAVAILABLE) throw unavailable(reading);
      return text;
    },
  };
}

/** Without a type, short padded base64 is most likely a DECIMAL, which would be nonsense as text. */
function untypedReader({ refusal, wire }: Reading): ValueReader {
  return {
    shortcut: wire ? AS_IT_IS : { ...AS_IT_IS, unlessEnding: "=" },
    convert(text, literal) {
      if (literal || wire || text === "" || text.length > MAX_DECIMAL_BASE64) return text;
      if (!text.endsWith("=") || fromBase64(text)?.toString("base64") !== text) return text;
      throw refusal(
        "is base64 of a decimal or of bytes, and the column's type is unknown",
        `${GIVE_SCHEMA} ${SEND_SCHEMAS}`,
      );
    },
  };
}

/** Base64 of a big-endian two's complement number. */
function unscaledOf(text: string): bigint | number | undefined {
  const bytes = text.length <= MAX_DECIMAL_BASE64 ? fromBase64(text) : undefined;
  if (!bytes?.length) return undefined;
  return bytes.length <= 6 ? bytes.readIntBE(0, bytes.length) : BigInt.asIntN(bytes.length * 8, unsignedOf(bytes));
}

/** Base64 of a positive number never starts with a digit, so the three modes tell themselves apart. */
function unsignedBigintReader(reading: Reading): ValueReader {
  const digits = integerReader(reading);
  return {
    shortcut: digits.shortcut,
    convert(text, literal) {
      if (literal || isNumber(text)) return digits.convert(text, literal);
      const value = unscaledOf(text);
      if (value === undefined || value < 0n) throw reading.refusal();
      return digits.convert(String(value), false);
    },
  };
}

function encodedDecimalReader(reading: Reading): ValueReader {
  const { type, wire, source, refusal } = reading;
  const digits = decimalReader(reading);
  const mode = wire ? (wire.type === "bytes" ? "precise" : "string") : source.debezium.decimalHandling;
  const sentScale = wire?.parameters?.scale === undefined ? type.scale : Number(wire.parameters.scale);

  function fromPrecise(text: string): string | undefined {
    const unscaled = unscaledOf(text);
    if (unscaled === undefined) return undefined;
    if (sentScale === undefined)
      throw refusal("is base64 of a decimal whose scale is unknown", `${GIVE_SCHEMA} ${SEND_SCHEMAS}`);
    if (sentScale === type.scale) return scaledText(unscaled, sentScale);
    return decimalText(`${unscaled}e${-sentScale}`, type.scale ?? Math.max(sentScale, 0));
  }

  /** A struct of `scale` and `value`, which stands for a decimal whose writer knew no scale for the column. */
  function fromStruct(text: string): string {
    const { scale, value } = JSON.parse(text) as { scale?: unknown; value?: unknown };
    const unscaled = typeof value === "string" ? unscaledOf(value) : undefined;
    if (unscaled === undefined || !Number.isInteger(scale)) throw refusal();
    const places = scale as number;
    if (places < 0 || places > MAX_DECIMAL_DIGITS) throw refusal();
    return digits.convert(scaledText(unscaled, places), false);
  }

  /** A few texts, such as `1234`, are both digits and base64. */
  function fromEither(text: string): string | undefined {
    if (!/^-?\d+(\.\d+)?$/.test(text)) return fromPrecise(text);
    const precise = fromPrecise(text);
    if (precise === undefined) return digits.convert(text, false);
    if (type.scale !== 0) return precise;
    if (precise.length - 1 > (type.length ?? Number.POSITIVE_INFINITY)) return digits.convert(text, false);
    throw refusal("could be digits or base64", "Set decimal-handling under [source.debezium] to the connector's mode.");
  }

  const scale = sentScale === type.scale ? (sentScale ?? -1) : -1;
  const isRewritten = mode !== "string" && scale >= 0 && scale <= MAX_REWRITTEN_SCALE;
  const rewrites = mode !== "precise" && scale === 0 ? BASE64_OR_DIGITS : BASE64_DECIMAL;

  return {
    shortcut: {
      ...digits.shortcut,
      tags: mode === "string" ? undefined : [LITERAL],
      rewrites: isRewritten ? rewrites : undefined,
    },
    convert(text, literal) {
      if (literal && text.startsWith("{")) return fromStruct(text);
      // Shortest digits may run past the scale only where the double was not exact anyway.
      if (literal) return decimalText(text, type.scale) ?? digits.convert(Number(text).toFixed(type.scale), true);
      if (mode === "string") return digits.convert(text, false);
      const value = mode === "precise" ? fromPrecise(text) : fromEither(text);
      if (value === undefined) throw refusal();
      return value;
    },
  };
}

/** BIT(1) is a boolean; wider ones are base64 of little-endian bytes. */
function bitsReader(reading: Reading): ValueReader {
  const digits = integerReader(reading);
  return {
    shortcut: NO_SHORTCUT,
    convert(text, literal) {
      if (literal) return digits.convert(text, literal);
      const bytes = fromBase64(text);
      if (!bytes || bytes.length > 8) throw reading.refusal();
      return String(unsignedOf(bytes.reverse()));
    },
  };
}

function encodedBinaryReader(reading: Reading): ValueReader {
  const { wire, dialect, source, refusal } = reading;
  const mode = wire?.type === "bytes" || dialect ? "base64" : source.debezium.binaryHandling;
  const cure = "Set binary-handling under [source.debezium] to the connector's mode.";
  const decode = (text: string, literal: boolean) => {
    if (literal) return undefined;
    // A schema that says `string` shows that the mode is not the default one.
    if (!mode && wire && /^[\da-f]+$/.test(text)) throw refusal("could be hex or base64", cure);
    const bytes = mode === "hex" ? fromHex(text) : fromBase64(text);
    if (bytes?.equals(UNAVAILABLE_BYTES)) throw unavailable(reading);
    return bytes;
  };
  return binaryReader(reading, decode, cure);
}

/** A struct of `wkb` and `srid`. */
function geometryOf(text: string, literal: boolean): Buffer | undefined {
  if (!literal) return fromBase64(text);
  const { wkb, srid } = JSON.parse(text) as { wkb?: unknown; srid?: unknown };
  const shape = typeof wkb === "string" ? fromBase64(wkb) : undefined;
  const prefix = Buffer.alloc(4);
  prefix.writeUInt32LE(Number(srid ?? 0) >>> 0);
  return shape && Buffer.concat([prefix, shape]);
}
