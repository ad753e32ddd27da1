/** canal-json, as Canal, TiCDC and Tailrace write it. */

import { Refusal } from "../../base/errors.ts";
import type { Operation, Shape, ShapeColumn } from "../../model/change.ts";
import { UNNUMBERED } from "../../model/position.ts";
import { ddlChange, internShape } from "../decoding/changes.ts";
import { keyOnly } from "../decoding/claim-check.ts";
import { commitMsIn } from "../decoding/commit-time.ts";
import { declaredColumn } from "../decoding/declared-type.ts";
import {
  byTable,
  fieldOf,
  isObject,
  meaningOf,
  namesOf,
  requiredField,
  requiredText,
  textOf,
} from "../decoding/envelope.ts";
import { Pairings } from "../decoding/pairs.ts";
import { type Plan, type ProvenanceReader, withRecipe } from "../decoding/plan.ts";
import { tsoPositionIn } from "../decoding/positions.ts";
import { CANAL } from "../decoding/recipe-words.ts";
import { watermarkChanges } from "../decoding/watermarks.ts";
import type { ByText } from "../json/by-text.ts";
import type { Dictionary } from "../json/dictionaries.ts";
import type { Image } from "../json/images.ts";
import type { Envelope } from "../json/templates.ts";
import type { Decoding } from "../producer.ts";
import { holdsDdl, isStatementType } from "./statements.ts";

/** `INIT` is a loaded row in the canal-json of Alibaba Cloud's DTS. */
const OPERATIONS: Record<string, Operation> = { INSERT: "insert", UPDATE: "update", DELETE: "delete", INIT: "insert" };

export const decoding: Decoding = {
  members: {
    database: "fixed",
    type: "fixed",
    isDdl: "fixed",
    pkNames: "fixed",
    sqlType: "fixed",
    mysqlType: "dictionary",
    data: "images",
    old: "images",
    _tidb: { onlyHandleKey: "fixed" },
  },
  recognises: (envelope) => "isDdl" in envelope || "mysqlType" in envelope || "pkNames" in envelope,
  plan(envelope) {
    const tidb = isObject(envelope._tidb) ? envelope._tidb : {};
    if (envelope.type === "TIDB_WATERMARK") return watermarkPlan(envelope, tidb);
    const isStatement = envelope.isDdl === true || isStatementType(textOf(envelope, "type"));
    return isStatement ? statementPlan(envelope, tidb) : rowsPlan(envelope, tidb);
  },
};

function statementPlan(envelope: Envelope, tidb: Envelope): Plan {
  const provenance = provenanceReader(envelope, tidb, "commitTs");
  const [type, database, table] = [textOf(envelope, "type"), textOf(envelope, "database"), fieldOf(envelope, "table")];
  const statement = fieldOf(envelope, "sql");
  return () => {
    const [name, sql] = [table?.text() ?? "", statement?.text()];
    const isDdl = envelope.isDdl === true || holdsDdl(type, database, sql ?? "");
    return isDdl ? [ddlChange(database, name, sql, provenance())] : [];
  };
}

function provenanceReader(envelope: Envelope, tidb: Envelope, tsoName: string): ProvenanceReader {
  const [tso, time, gtid] = [fieldOf(tidb, tsoName), fieldOf(envelope, "es"), fieldOf(envelope, "gtid")];
  const seq = fieldOf(envelope, "_seq");
  const snapshot = envelope.type === "INIT";
  return withRecipe(snapshot ? undefined : { style: CANAL, fields: { place: tso, step: seq, time, gtid } }, () => {
    const position = tsoPositionIn(tso, seq?.integer() ?? UNNUMBERED);
    const commitMs = position?.high ?? commitMsIn(time);
    return { position, tso: position !== undefined, transaction: gtid?.hash(), commitMs, serverId: 0, snapshot };
  });
}

function watermarkPlan(envelope: Envelope, tidb: Envelope): Plan {
  requiredField(tidb, "watermarkTs");
  const provenance = provenanceReader(envelope, tidb, "watermarkTs");
  return () => {
    const { position, ...rest } = provenance();
    return position ? watermarkChanges("canal-json", { position, ...rest }, fieldOf(envelope, "load")) : [];
  };
}

function rowsPlan(envelope: Envelope, tidb: Envelope): Plan {
  const kind = meaningOf(OPERATIONS, envelope, "type");
  const [data, old, types] = [
    requiredField(envelope, "data"),
    kind === "update" ? fieldOf(envelope, "old") : undefined,
    fieldOf(envelope, "mysqlType"),
  ];
  const [sql, claimCheck] = [fieldOf(envelope, "sql"), fieldOf(tidb, "claimCheckLocation")];
  const provenance = provenanceReader(envelope, tidb, "commitTs");
  const pairingsFor = pairingsByTypes(envelope, kind);
  if (tidb.onlyHandleKey === true) throw keyOnly();
  const pairingsNow = () => pairingsFor(types?.dictionary).get();
  const recipe = provenance.recipe && {
    ...{ kind, main: data, old, takesMany: true, unless: claimCheck, table: fieldOf(envelope, "table"), types },
    pairing: (image: Image, oldImage: Image | undefined) => pairingsNow().get(image, oldImage),
    provenance: provenance.recipe,
  };

  return withRecipe(recipe, () => {
    if (claimCheck?.text()) throw keyOnly();
    if (types && !types.dictionary && !types.isNull()) throw types.isNot("a type for each column");
    const pairings = pairingsNow();
    const from = provenance();
    const images = data.images();
    const oldImages = old?.images();
    if (images.length === 0) throw sql?.text() ? statementOnly() : data.isNot("a list of rows");
    if (oldImages?.length && oldImages.length !== images.length) {
      throw new Refusal('The record\'s "old" and "data" hold different numbers of rows, so they cannot be paired.');
    }
    return images.map((image, index) =>
      pairings.get(image, oldImages?.[index]).change(image, oldImages?.[index], from),
    );
  });
}

function pairingsByTypes(envelope: Envelope, kind: Operation): (types: Dictionary | undefined) => ByText<Pairings> {
  const dialect = "_seq" in envelope ? "tailrace" : "_tidb" in envelope ? "ticdc" : undefined;
  const database = requiredText(envelope, "database");
  // Canal writes null for a table without a key.
  const primaryKey = "pkNames" in envelope ? (namesOf(envelope, "pkNames") ?? []) : undefined;
  const shapeOf = (table: string, columns: ShapeColumn[]): Shape =>
    internShape({
      format: "canal-json",
      ...(dialect && { dialect }),
      database,
      table,
      columns,
      ...(primaryKey && { primaryKey }),
    });

  const pairingsOf = (types: Dictionary | undefined) =>
    byTable(envelope, (table) =>
      Pairings.of({ kind, omitsUnchanged: true }, (names) =>
        shapeOf(
          table,
          names.map((name) => declaredColumn(name, types?.get(name))),
        ),
      ),
    );
  const known = new Map<Dictionary | undefined, ByText<Pairings>>();
  return (types) => {
    if (!known.has(types)) known.set(types, pairingsOf(types));
    return known.get(types) as ByText<Pairings>;
  };
}

function statementOnly(): Refusal {
  return new Refusal(
    "The binlog holds a statement in place of the rows that it changed. " +
      "Set binlog_format=ROW in MySQL, for every session, and load the table again.",
  );
}
