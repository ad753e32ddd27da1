/** What the replica itself says of one of its tables. */
import { columnFinder, type TableName } from "../../schema/table.ts";
import type { Session } from "../../stores/mysql/session.ts";

export interface ReplicaColumn {
  readonly name: string;
  /** Without sizes. */
  readonly dataType: string;
  /** As a column definition would have it. */
  readonly type: string;
  readonly charset: string | null;
  readonly collation: string | null;
  readonly nullable: boolean;
  readonly generated: boolean;
  /** An UPDATE that does not assign it sets it to the replica's present time. */
  readonly onUpdateNow: boolean;
}

export interface KeyPart {
  /** `""` for an expression. */
  readonly column: string;
  readonly prefix: number | null;
}

export interface Definition {
  /** Empty if there is no such table. */
  readonly columns: readonly ReplicaColumn[];
  /** The primary key first. */
  readonly uniqueKeys: readonly (readonly KeyPart[])[];
  /** Those of them that tell every row from every other. */
  readonly rowKeys: readonly (readonly KeyPart[])[];
}

export interface ReplicaKey {
  readonly kind: "index" | "unique" | "foreign-key" | "check";
  readonly name: string;
  readonly columns: readonly string[];
}

/** One column of a foreign key, and whether the child's rows follow the parent's. */
export interface Reference {
  readonly column: string;
  readonly followsDeletes: boolean;
  readonly followsUpdates: boolean;
}

const CASCADING = ["CASCADE", "SET NULL"];

export async function readDefinition(session: Session, { database, name }: TableName): Promise<Definition> {
  const listed = await session.query<
    Omit<ReplicaColumn, "nullable" | "generated" | "onUpdateNow"> & { nullable: string; extra: string }
  >(
    `SELECT column_name AS name, data_type AS dataType, column_type AS type, character_set_name AS \`charset\`,
       collation_name AS \`collation\`, is_nullable AS nullable, extra AS extra
     FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
    [database, name],
  );
  const columns = listed.map(({ nullable, extra, ...column }) => ({
    ...column,
    nullable: nullable === "YES",
    generated: /(?:VIRTUAL|STORED) GENERATED/.test(extra),
    onUpdateNow: /on update/i.test(extra),
  }));
  const parts = await session.query<KeyPart & { index: string }>(
    `SELECT index_name AS \`index\`, COALESCE(column_name, '') AS \`column\`, sub_part AS prefix
     FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? AND non_unique = 0
     ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`,
    [database, name],
  );
  const uniqueKeys = [...new Set(parts.map(({ index }) => index))].map((index) =>
    parts.filter((part) => part.index === index),
  );
  const find = columnFinder(columns);
  const rowKeys = uniqueKeys.filter((key) => key.every(({ column }) => find(column)?.nullable === false));
  return { columns, uniqueKeys, rowKeys };
}

/** Its indexes and constraints. */
export async function readKeys(session: Session, { database, name }: TableName): Promise<ReplicaKey[]> {
  const own = "WHERE table_schema = ? AND table_name = ?";
  const keys = new Map<string, ReplicaKey>();
  for (const sql of [
    `SELECT IF(non_unique, 'index', 'unique') AS kind, index_name AS name, column_name AS \`column\`
     FROM information_schema.statistics ${own} ORDER BY seq_in_index`,
    `SELECT 'foreign-key' AS kind, constraint_name AS name, column_name AS \`column\`
     FROM information_schema.key_column_usage ${own} AND referenced_column_name IS NOT NULL ORDER BY ordinal_position`,
    `SELECT 'check' AS kind, constraint_name AS name
     FROM information_schema.table_constraints ${own} AND constraint_type = 'CHECK'`,
  ]) {
    const parts = await session.query<Omit<ReplicaKey, "columns"> & { column?: string }>(sql, [database, name]);
    for (const { column, ...key } of parts) {
      const id = `${key.kind} ${key.name}`;
      keys.set(id, { ...key, columns: (keys.get(id)?.columns ?? []).concat(column ?? []) });
    }
  }
  return [...keys.values()];
}

/** The table's own columns in the foreign keys of which it is the parent, or the child. */
export async function readReferences(
  session: Session,
  table: TableName,
  role: "parent" | "child",
): Promise<Reference[]> {
  const [column, database, name] =
    role === "parent"
      ? ["referenced_column_name", "unique_constraint_schema", "referenced_table_name"]
      : ["column_name", "constraint_schema", "table_name"];
  const rows = await session.query<{ column: string; onDelete: string; onUpdate: string }>(
    `SELECT k.${column} AS \`column\`, r.delete_rule AS onDelete, r.update_rule AS onUpdate
     FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
       ON k.constraint_schema = r.constraint_schema AND k.constraint_name = r.constraint_name AND k.table_name = r.table_name
     WHERE r.${database} = ? AND r.${name} = ? AND k.referenced_column_name IS NOT NULL`,
    [table.database, table.name],
  );
  return rows.map(({ column, onDelete, onUpdate }) => ({
    column,
    followsDeletes: CASCADING.includes(onDelete),
    followsUpdates: CASCADING.includes(onUpdate),
  }));
}
