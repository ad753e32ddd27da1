import { BINLOG_IMAGES, FULL_ROWS, SCHEMA } from "../advice.ts";
import type { Producer, Semantics } from "../producer.ts";
import { decoding } from "./decode.ts";
import { maxwellReader } from "./values.ts";

const SEMANTICS: Semantics = { ...BINLOG_IMAGES, splitsKeyChanges: false };

export const maxwell: Producer = {
  format: "maxwell",
  decoding,
  valueReader: maxwellReader,
  semantics: () => SEMANTICS,
  names: [["database", "table"]],
  advice: {
    name: "Maxwell",
    settings: {
      positions: "output_binlog_position=true output_xoffset=true output_server_id=true",
      transactions: "output_binlog_position=true output_xoffset=true output_commit_info=true",
      oldImages: FULL_ROWS,
      wholeRows: `output_nulls=true, and ${FULL_ROWS}`,
      types: SCHEMA,
      keys: `output_primary_key_columns=true, or ${SCHEMA}`,
      ddl: "output_ddl=true",
    },
    always: ["ignore_producer_error=false, or Maxwell drops what Kinesis refuses"],
  },
};
