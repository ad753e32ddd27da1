/** The names that `ignore-event` takes. */

import { refuse } from "../config/refuse.ts";
import { suggestion } from "../config/suggest.ts";
import type { Operation } from "../model/change.ts";
import { DdlType } from "../schema/events.ts";

export type EventKind = Operation | DdlType;

const DML = ["insert", "update", "delete"] as const;
const DDL = Object.values(DdlType);

const TABLE_CHANGES: Record<string, DdlType> = {
  "rename table": DdlType.renameTable,
  "add column": DdlType.addColumn,
  "drop column": DdlType.dropColumn,
  "modify column": DdlType.modifyColumn,
  "set default value": DdlType.setDefault,
  "create index": DdlType.addIndex,
  "drop index": DdlType.dropIndex,
  "rename index": DdlType.renameIndex,
  "alter index visibility": DdlType.indexVisibility,
  "add primary key": DdlType.addPrimaryKey,
  "drop primary key": DdlType.dropPrimaryKey,
  "add foreign key": DdlType.addForeignKey,
  "drop foreign key": DdlType.dropForeignKey,
  "rebase auto id": DdlType.rebaseAutoId,
  "modify table comment": DdlType.tableComment,
  "modify table charset and collate": DdlType.tableCharset,
  "add table partition": DdlType.addPartition,
  "drop table partition": DdlType.dropPartition,
  "truncate table partition": DdlType.truncatePartition,
  "exchange table partition": DdlType.exchangePartition,
  "reorganize table partition": DdlType.reorganizePartition,
  "alter table partitioning": DdlType.partitionBy,
  "remove table partitioning": DdlType.removePartitioning,
  "alter ttl info": DdlType.setTtl,
  "alter ttl remove": DdlType.removeTtl,
  "multi schema change": DdlType.multiChange,
};

const KINDS = new Map<string, EventKind | readonly EventKind[]>(
  Object.entries({
    all: [...DML, ...DDL],
    "all dml": DML,
    "all ddl": DDL,
    insert: "insert",
    update: "update",
    delete: "delete",
    "create database": DdlType.createDatabase,
    "create schema": DdlType.createDatabase,
    "drop database": DdlType.dropDatabase,
    "drop schema": DdlType.dropDatabase,
    "alter database": DdlType.databaseCharset,
    "alter schema": DdlType.databaseCharset,
    "modify schema charset and collate": DdlType.databaseCharset,
    "create table": DdlType.createTable,
    "drop table": DdlType.dropTable,
    "truncate table": DdlType.truncateTable,
    "recover table": DdlType.recoverTable,
    "create view": DdlType.createView,
    "drop view": DdlType.dropView,
    "alter table": Object.values(TABLE_CHANGES),
    ...TABLE_CHANGES,
  } as const),
);

export function eventKinds(names: readonly string[]): Set<EventKind> {
  return new Set(
    names.flatMap(
      (name) =>
        KINDS.get(name.trim().toLowerCase()) ??
        refuse(`"${name}" is not a kind of event.${suggestion(name, [...KINDS.keys()])}`),
    ),
  );
}
