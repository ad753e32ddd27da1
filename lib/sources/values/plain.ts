/** Values written much as MySQL prints them. Each producer's readers start from these. */
import { familyOf } from "../../model/column-type.ts";
import { binaryReader, fromLatin1 } from "./binary.ts";
import { jsonReader } from "./json.ts";
import { decimalReader, floatReader, integerReader } from "./numbers.ts";
import { AS_IT_IS, type Reading, type ValueReader } from "./reader.ts";
import { dateReader, datetimeReader, timeReader } from "./times.ts";

export const AS_SENT: ValueReader = { shortcut: AS_IT_IS, convert: (text) => text };

export function plainReader(reading: Reading): ValueReader {
  switch (familyOf(reading.type)) {
    case "integer":
    case "bit":
    case "year":
      return integerReader(reading);
    case "float":
      return floatReader(reading);
    case "decimal":
      return decimalReader(reading);
    case "date":
      return dateReader(reading);
    case "datetime":
      return datetimeReader(reading);
    case "time":
      return timeReader(reading);
    case "binary":
      return binaryReader(reading, fromLatin1);
    case "json":
      return jsonReader(reading);
    default:
      return AS_SENT;
  }
}
