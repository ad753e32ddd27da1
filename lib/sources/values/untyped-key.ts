import { AS_IT_IS, NO_SHORTCUT, type ValueReader } from "./reader.ts";

/** Numbers of no known type pass as they were sent, but `1.0` in a key must still name the row that `1` did. */
export function untypedKeyReader(asSent: ValueReader): ValueReader {
  return {
    shortcut: asSent.shortcut === AS_IT_IS ? { ...AS_IT_IS, unlessEnding: ".0" } : NO_SHORTCUT,
    convert: (text, literal) => asSent.convert(literal ? text.replace(/\.0$/, "") : text, literal),
  };
}
