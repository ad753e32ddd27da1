import { SCHEMA } from "../advice.ts";
import type { Producer, Semantics } from "../producer.ts";
import { decoding } from "./decode.ts";
import { dmsReader } from "./values.ts";

const BEFORE_IMAGES =
  'in the task: "BeforeImageSettings": {"EnableBeforeImage": true, "FieldName": "before", "ColumnFilter": "all"}';

const SEMANTICS: Semantics = {
  splitsKeyChanges: false,
  changesEndLoads: true,
  wholeRowsAdvice: "DMS's IncludeNullAndEmpty",
  beforeImagesAdvice: BEFORE_IMAGES,
};

export const dms: Producer = {
  format: "dms",
  decoding,
  valueReader: dmsReader,
  semantics: () => SEMANTICS,
  names: [["metadata.schema-name", "metadata.table-name"]],
  advice: {
    name: "AWS DMS",
    settings: {
      positions: 'in the endpoint\'s KinesisSettings: "IncludeTransactionDetails": true',
      transactions: 'in the endpoint\'s KinesisSettings: "IncludeTransactionDetails": true',
      oldImages: BEFORE_IMAGES,
      wholeRows: 'in the endpoint\'s KinesisSettings: "IncludeNullAndEmpty": true',
      types: `in the endpoint's KinesisSettings: "IncludeControlDetails": true, or ${SCHEMA}`,
      keys: `in the endpoint's KinesisSettings: "IncludeControlDetails": true, or ${SCHEMA}`,
      ddl: 'in the endpoint\'s KinesisSettings: "IncludeControlDetails": true, "IncludeTableAlterOperations": true',
    },
    always: [
      '"IncludeNullAndEmpty": true, or NULL and "" look alike',
      '"UseLargeIntegerValue": true, or integers lose digits past the 16th',
      '"TargetMetadata": {"SupportLobs": true, "LimitedSizeLobMode": true, "LobMaxSize": <KB>} in the task, above your ' +
        "longest TEXT, BLOB or JSON value, or DMS cuts it short and no record says so",
      "a primary key on each table with such a column, since DMS leaves them out of before images",
    ],
  },
};
