import { familyOf } from "../../model/column-type.ts";
import { binaryReader, fromBase64 } from "../values/binary.ts";
import { plainReader } from "../values/plain.ts";
import { AS_IT_IS, NO_SHORTCUT, type Reading, STRING_TAGS, type ValueReader } from "../values/reader.ts";
import { geometryFromWkt } from "./wkt.ts";

export function maxwellReader(reading: Reading): ValueReader {
  const { type, refusal } = reading;
  const plain = plainReader(reading);
  switch (familyOf(type)) {
    case "binary":
      return binaryReader(reading, type.name === "geometry" ? geometryFromWkt : fromBase64);
    case "json":
      // The document is embedded, so a string here is a document that is just that string.
      return {
        shortcut: NO_SHORTCUT,
        convert: (text, literal) => plain.convert(literal ? text : JSON.stringify(text), true),
      };
    case "set":
      return {
        shortcut: { ...AS_IT_IS, tags: STRING_TAGS },
        convert(text, literal) {
          if (!literal) return text;
          const labels: unknown = JSON.parse(text);
          if (Array.isArray(labels) && labels.every((label) => typeof label === "string")) return labels.join(",");
          throw refusal();
        },
      };
    default:
      return plain;
  }
}
