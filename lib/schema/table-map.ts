import { type TableName, tableId } from "./table.ts";

/** Plain JSON data by table. */
export class TableMap<Value extends TableName> {
  private readonly byId = new Map<string, Value>();
  private readonly onChange: () => void;

  constructor(values: readonly Value[] | undefined, onChange: () => void) {
    for (const value of values ?? []) this.byId.set(tableId(value.database, value.name), value);
    this.onChange = onChange;
  }

  get({ database, name }: TableName): Value | undefined {
    return this.byId.size === 0 ? undefined : this.byId.get(tableId(database, name));
  }

  put(value: Value): void {
    this.byId.set(tableId(value.database, value.name), value);
    this.onChange();
  }

  /** A `name` of `""` removes all of the database. */
  remove({ database, name }: TableName): void {
    const gone = name === "" ? this.values().filter((value) => value.database === database) : [{ name }];
    for (const table of gone) if (this.byId.delete(tableId(database, table.name))) this.onChange();
  }

  values(): Value[] {
    return [...this.byId.values()];
  }

  toJSON(): Value[] | undefined {
    return this.byId.size > 0 ? this.values() : undefined;
  }
}
