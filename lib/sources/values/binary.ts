/** Byte strings, whose canonical text has one code point for each byte. */
import { NO_SHORTCUT, type Reading, type ValueReader } from "./reader.ts";

const NOT_BASE64 = /[^A-Za-z\d+/_-]/;
const NOT_HEX = /[^\da-f]/i;
const NOT_LATIN_1 = /[\u0100-\uffff]/;

/** Either alphabet. Node's own decoder skips what it does not understand, so the text is checked first. */
export function fromBase64(text: string): Buffer | undefined {
  const digits = text.slice(0, text.length - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0));
  return text.length % 4 === 0 && !NOT_BASE64.test(digits) ? Buffer.from(digits, "base64") : undefined;
}

export function fromHex(text: string): Buffer | undefined {
  return text.length % 2 === 0 && !NOT_HEX.test(text) ? Buffer.from(text, "hex") : undefined;
}

export function fromLatin1(text: string): Buffer | undefined {
  return NOT_LATIN_1.test(text) ? undefined : Buffer.from(text, "latin1");
}

/** The binlog leaves out the zeros that end a BINARY(n), and not every producer puts them back. */
export function binaryReader(
  { type, refusal }: Reading,
  decode: (text: string, literal: boolean) => Buffer | undefined,
  cure?: string,
): ValueReader {
  const width = type.name === "binary" ? (type.length ?? 0) : 0;
  return {
    shortcut: NO_SHORTCUT,
    convert(text, literal) {
      const bytes = decode(text, literal);
      if (!bytes) throw refusal(undefined, cure);
      return bytes.toString("latin1").padEnd(width, "\0");
    },
  };
}

/** Gives the bytes of the text that `reader` gives. */
export function inUtf8(reader: ValueReader): ValueReader {
  return {
    shortcut: NO_SHORTCUT,
    convert: (text, literal) => Buffer.from(reader.convert(text, literal)).toString("latin1"),
  };
}

/** Bytes as an unsigned big-endian number. */
export function unsignedOf(bytes: Buffer): bigint {
  return bytes.length === 0 ? 0n : BigInt(`0x${bytes.toString("hex")}`);
}
