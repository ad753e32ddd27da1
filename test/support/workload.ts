/** A model database, and a seeded history of it: key chains and swaps, several steps on one row, and DDL between. */
import { escape as quoted } from "mysql2";

const TEXTS = ["plain", "", null, "a,b", 'say "hi"', "line\nbreak\r\n", "\\N", "100%2C", "ü€😀", "back\\slash", "it's"];
const SPARE = 1000;

/**
 * Gives `{ history, tables }`. An entry of the history is `{ sql, table }` for a DDL, or `{ steps }` for a transaction,
 * where a step is `{ table, columns, keyed, row, before, after }` and `row` follows one row through its changes.
 * `tablesAfter` has the tables as they stood after each number of entries.
 */
export function workload(random, { database = "shop", length = 40, ddl = true, keyless = false, renames = true } = {}) {
  const history = [];
  const tables = [];
  let serial = 0;
  const value = ({ type }) => {
    if (type.startsWith("varchar")) return random.pick(TEXTS);
    return type.startsWith("decimal")
      ? `${random.between(-99, 99) || 1}.${random.between(10, 99)}`
      : String(random.between(-5, 99));
  };
  const alter = (table, sql) => history.push({ database, table: table.name, sql });

  function create(name, keyed) {
    const columns = [
      { name: "id", type: "int" },
      { name: "u", type: "int" },
      { name: "v", type: "bigint" },
      { name: "note", type: "varchar(40)" },
      { name: "secret", type: "varchar(40)" },
    ];
    const table = { name, keyed, columns, rows: new Map() };
    const keys = keyed ? ", PRIMARY KEY (id), UNIQUE KEY (u)" : "";
    alter(table, `CREATE TABLE ${name} (${columns.map(({ name, type }) => `${name} ${type}`).join(", ")}${keys})`);
    tables.push(table);
  }

  function transaction() {
    const steps = [];
    const put = (table, row, after) => {
      steps.push({
        table: table.name,
        columns: table.columns,
        keyed: table.keyed,
        row,
        before: table.rows.get(row),
        after,
      });
      if (after) table.rows.set(row, after);
      else table.rows.delete(row);
    };
    const change = (table, row, values) => put(table, row, { ...table.rows.get(row), ...values, v: String(++serial) });
    const free = (table, column) => {
      const used = new Set([...table.rows.values()].map((row) => row[column]));
      return random
        .shuffled(Array.from({ length: used.size + 3 }, (_, at) => String(at)))
        .find((key) => !used.has(key));
    };
    for (let count = random.between(1, 5); count > 0; count--) {
      const table = random.pick(tables);
      const [first, second] = random.shuffled([...table.rows.keys()]);
      const column = random.pick(["id", "u"]);
      const action = first === undefined ? 0 : random.below(second === undefined ? 6 : 8);
      if (action <= 1) {
        const fresh = Object.fromEntries(table.columns.map((one) => [one.name, value(one)]));
        const own = {
          id: free(table, "id"),
          u: random.chance(0.2) ? null : free(table, "u"),
          v: String(++serial),
          secret: `hush${serial}`,
        };
        put(
          table,
          serial,
          !table.keyed && first !== undefined && action === 1 ? table.rows.get(first) : { ...fresh, ...own },
        );
      } else if (action === 2) put(table, first, undefined);
      else if (action <= 4)
        change(
          table,
          first,
          Object.fromEntries(
            table.columns.filter(({ name }) => /^(note|c\d)/.test(name)).map((one) => [one.name, value(one)]),
          ),
        );
      else if (action === 5) change(table, first, { [column]: free(table, column) });
      else {
        const [mine, theirs] = [first, second].map((row) => table.rows.get(row)[column]);
        change(table, second, { [column]: action === 6 ? free(table, column) : String(SPARE) });
        change(table, first, { [column]: theirs });
        if (action === 7) change(table, second, { [column]: mine });
      }
    }
    history.push({ database, steps });
  }

  function schemaChange() {
    const table = random.pick(tables);
    const added = random.pick(table.columns.filter(({ name }) => /^c\d/.test(name)));
    const rewrite = (columns, map) => {
      table.columns = columns;
      for (const [row, values] of table.rows)
        table.rows.set(row, Object.fromEntries(columns.map(({ name }) => [name, map(values, name)])));
    };
    const kind = random.pick(
      added ? ["add", "drop", "rename", "widen", "truncate", "move"] : ["add", "add", "truncate", "move"],
    );
    const unused = ["c1", "c2", "c3", `c${10 + ++serial}`].find(
      (name) => !table.columns.some((column) => column.name === name),
    );
    if (kind === "add") {
      const column = { name: unused, type: random.pick(["int", "varchar(40)", "decimal(6,2)"]) };
      const fill = random.chance(0.5) ? value(column) : null;
      const place = random.between(1, table.columns.length);
      alter(
        table,
        `ALTER TABLE ${table.name} ADD COLUMN ${unused} ${column.type} DEFAULT ${quoted(fill)} AFTER ${table.columns[place - 1].name}`,
      );
      rewrite(table.columns.toSpliced(place, 0, column), (values, name) => (name === unused ? fill : values[name]));
    } else if (kind === "drop") {
      alter(table, `ALTER TABLE ${table.name} DROP COLUMN ${added.name}`);
      rewrite(
        table.columns.filter((column) => column !== added),
        (values, name) => values[name],
      );
    } else if (kind === "rename" || kind === "widen") {
      const next =
        kind === "rename"
          ? { ...added, name: unused }
          : {
              ...added,
              type: added.type === "int" ? "bigint" : added.type.replace("(6", "(9").replace("bigint", "varchar(40)"),
            };
      alter(table, `ALTER TABLE ${table.name} CHANGE ${added.name} ${next.name} ${next.type}`);
      rewrite(
        table.columns.map((column) => (column === added ? next : column)),
        (values, name) => values[name === next.name ? added.name : name],
      );
    } else if (kind === "truncate") {
      alter(table, `TRUNCATE TABLE ${table.name}`);
      table.rows.clear();
    } else if (renames) {
      const name = `${table.name[0]}${++serial}`;
      history.push({ database, table: name, sql: `RENAME TABLE ${table.name} TO ${name}` });
      table.name = name;
    }
  }

  create("a", true);
  create("b", true);
  if (keyless) create("k", false);
  const tablesAfter = new Map();
  const remember = () =>
    tablesAfter.set(
      history.length,
      tables.map((table) => ({ ...table, rows: [...table.rows.values()] })),
    );
  remember();
  for (let count = 0; count < length; count++) {
    if (ddl && random.chance(0.15)) schemaChange();
    else transaction();
    remember();
  }
  return { history, tables, tablesAfter };
}

/** Each table's rows as sorted JSON lines, which is how every test compares states. */
export function stateOf(tables, hidden = []) {
  return Object.fromEntries(tables.map(({ name, rows }) => [name, lines([...rows.values()], hidden)]));
}

export function lines(rows, hidden = []) {
  const text = (value) => (value === null ? null : String(value));
  return rows
    .map((row) =>
      JSON.stringify(
        Object.keys(row)
          .filter((name) => !hidden.includes(name))
          .sort()
          .map((name) => [name, text(row[name])]),
      ),
    )
    .sort();
}

/** What TiDB sends of a transaction: each row's first and last image. */
export function netChanges(steps) {
  const rows = new Map();
  for (const step of steps)
    rows.set(step.row, { ...step, before: rows.has(step.row) ? rows.get(step.row).before : step.before });
  return [...rows.values()].filter(({ before, after }) => before || after);
}

/** The history as statements for a real MySQL. */
export function sqlOf(history) {
  const statement = ({ table, before, after }) => {
    const where = before && `WHERE v = ${before.v} LIMIT 1`;
    if (!after) return `DELETE FROM ${table} ${where}`;
    return before ? `UPDATE ${table} SET ${quoted(after)} ${where}` : `INSERT INTO ${table} SET ${quoted(after)}`;
  };
  const [{ database }] = history;
  const statements = history.map(({ sql, steps }) => sql ?? ["BEGIN", ...steps.map(statement), "COMMIT"].join(";"));
  return [`CREATE DATABASE ${database}`, `USE ${database}`, ...statements].join(";\n");
}
