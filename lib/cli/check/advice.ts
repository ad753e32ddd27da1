/** What each trait of a producer's records is good for, and the settings that bring it. */
import type { InputFormat } from "../../model/change.ts";
import type { ProducerFindings, Trait } from "./findings.ts";

const SCHEMA = "give Tailrace the output of mysqldump --no-data, with --schema or as `schema` under [source]";
const FULL_ROWS = "in MySQL: binlog_row_image=FULL";

export const GUARANTEES: Record<Trait, { readonly has: string; readonly lacks: string }> = {
  positions: {
    has: "Source order across shards, and the producer's resends removed",
    lacks: "only each shard's order is kept, and resends are delivered again",
  },
  transactions: { has: "Whole transactions", lacks: "a transaction can be delivered in pieces" },
  oldImages: {
    has: "Key changes become a delete and an insert",
    lacks: "key changes cannot be seen, so the old row stays behind",
  },
  wholeRows: {
    has: "Whole rows",
    lacks: "some rows lack columns, and such updates cannot be written as CSV or Parquet",
  },
  types: { has: "Exact types", lacks: "values pass as they are, and encoded ones are refused" },
  keys: { has: "Known keys", lacks: "key changes are not split, and selectors cannot be checked" },
  ddl: { has: "Schema changes followed", lacks: "" },
};

interface Advice extends Partial<Record<Trait, string>> {
  readonly name: string;
  /** What no sample can show. */
  readonly always: readonly string[];
}

const TIDB_EXTENSION = "with TiCDC, add enable-tidb-extension=true to its sink URI; Canal itself gives no positions";

const ADVICE: Record<InputFormat, Advice> = {
  dms: {
    name: "AWS DMS",
    positions: 'in the endpoint\'s KinesisSettings: "IncludeTransactionDetails": true',
    transactions: 'in the endpoint\'s KinesisSettings: "IncludeTransactionDetails": true',
    oldImages:
      'in the task: "BeforeImageSettings": {"EnableBeforeImage": true, "FieldName": "before", "ColumnFilter": "all"}',
    wholeRows: 'in the endpoint\'s KinesisSettings: "IncludeNullAndEmpty": true',
    types: `in the endpoint's KinesisSettings: "IncludeControlDetails": true, or ${SCHEMA}`,
    keys: `in the endpoint's KinesisSettings: "IncludeControlDetails": true, or ${SCHEMA}`,
    ddl: 'in the endpoint\'s KinesisSettings: "IncludeControlDetails": true, "IncludeTableAlterOperations": true',
    always: [
      '"IncludeNullAndEmpty": true, or NULL and "" look alike',
      '"UseLargeIntegerValue": true, or integers lose digits past the 16th',
    ],
  },
  debezium: {
    name: "Debezium",
    positions: "send the whole envelope, with source.file, source.pos and source.row",
    transactions: "provide.transaction.metadata=true, or gtid_mode=ON in MySQL",
    oldImages: FULL_ROWS,
    wholeRows: FULL_ROWS,
    types: `debezium.format.value.schemas.enable=true with column.propagate.source.type=.*, or ${SCHEMA}`,
    keys: `route the schema-change topic to the same stream, or ${SCHEMA}`,
    ddl: "include.schema.changes=true, with its topic routed to the same stream",
    always: [
      "skipped.operations=none, or TRUNCATE is never sent",
      "replace.null.with.default=false in the converter, or NULL turns into a column's default",
    ],
  },
  maxwell: {
    name: "Maxwell",
    positions: "output_binlog_position=true output_xoffset=true output_server_id=true",
    transactions: "output_binlog_position=true output_xoffset=true output_commit_info=true",
    oldImages: FULL_ROWS,
    wholeRows: `output_nulls=true, and ${FULL_ROWS}`,
    types: SCHEMA,
    keys: `output_primary_key_columns=true, or ${SCHEMA}`,
    ddl: "output_ddl=true",
    always: ["ignore_producer_error=false, or Maxwell drops what Kinesis refuses"],
  },
  "canal-json": {
    name: "Canal",
    positions: TIDB_EXTENSION,
    transactions: TIDB_EXTENSION,
    oldImages: FULL_ROWS,
    wholeRows: FULL_ROWS,
    types: SCHEMA,
    keys: SCHEMA,
    ddl: "have the bridge copy partition 0, which carries them",
    always: ["`time-zone` under [source] must be the producer's, since TIMESTAMP values do not name theirs"],
  },
};

export function adviceFor(format: InputFormat, { dialect, traits }: ProducerFindings) {
  const advice = ADVICE[format];
  const writer = dialect && { ticdc: "TiCDC", tailrace: "Tailrace" }[dialect];
  const guarantees = (Object.keys(GUARANTEES) as Trait[]).map((trait) => ({
    guarantee: GUARANTEES[trait].has,
    holds: traits[trait] ?? null,
    ...(traits[trait] === false && { otherwise: GUARANTEES[trait].lacks }),
    ...(!traits[trait] && { setting: advice[trait] }),
  }));
  return { producer: writer ?? advice.name, format, guarantees, also: advice.always };
}
