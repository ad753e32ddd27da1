/** Short histories whose tables and columns take each other's names, which the simulation's own never do. */
const TABLES = ["t", "u", "w"];
const COLUMNS = ["v", "a", "b"];

/** Gives the source's tables at the end, and its entries: a row's change, a statement, or a `load` of a whole table. */
export function reusedNames(random, { withLoad }) {
  const tables = new Map([["t", { columns: ["v"], rows: [] }]]);
  const entries = [];
  let lastValue = 0;
  const ddl = (table, sql) => entries.push({ table, sql });
  const alter = (table, clauses) => ddl(table, `ALTER TABLE ${table} ${clauses}`);

  function insert({ name, table }) {
    const row = Object.fromEntries(["id", ...table.columns].map((column) => [column, ++lastValue]));
    table.rows.push(row);
    entries.push({ table: name, after: { ...row } });
  }

  /** `added` has, for each column, what gives its value in a row as it was. */
  function reshape(table, dropped, added = {}) {
    table.columns = [...new Set([...table.columns.filter((column) => column !== dropped), ...Object.keys(added)])];
    const cell = (row, column) => [column, added[column] ? added[column](row) : row[column]];
    table.rows = table.rows.map((row) => Object.fromEntries(["id", ...table.columns].map((one) => cell(row, one))));
  }

  function create({ unusedName }, columns, definition) {
    if (!unusedName) return;
    tables.set(unusedName, { columns, rows: [] });
    ddl(unusedName, `CREATE TABLE ${unusedName} ${definition}`);
  }

  // One that does not apply does nothing.
  const steps = {
    insert,
    update({ name, table, column }) {
      if (!column || table.rows.length === 0) return;
      const row = random.pick(table.rows);
      const before = { ...row };
      row[column] = ++lastValue;
      entries.push({ table: name, before, after: { ...row } });
    },
    remove({ name, table: { rows } }) {
      if (rows.length > 0) entries.push({ table: name, before: rows.splice(random.below(rows.length), 1)[0] });
    },
    addColumn({ name, table, unusedColumn }) {
      if (!unusedColumn) return;
      const value = random.chance(0.5) ? ++lastValue : null;
      reshape(table, undefined, { [unusedColumn]: () => value });
      alter(name, `ADD ${unusedColumn} INT${value ? ` DEFAULT ${value}` : ""}`);
    },
    dropColumn({ name, table, column }) {
      if (!column) return;
      reshape(table, column);
      alter(name, `DROP ${column}`);
    },
    renameColumn({ name, table, column, unusedColumn }) {
      if (!column || !unusedColumn) return;
      reshape(table, column, { [unusedColumn]: (row) => row[column] });
      alter(name, `RENAME COLUMN ${column} TO ${unusedColumn}`);
    },
    swapColumns({ name, table }) {
      const [one, other] = table.columns;
      if (!other) return;
      reshape(table, undefined, { [one]: (row) => row[other], [other]: (row) => row[one] });
      alter(name, `RENAME COLUMN ${one} TO ${other}, RENAME COLUMN ${other} TO ${one}`);
    },
    addColumnAnew({ name, table, column, unusedColumn }) {
      if (!column) return;
      const keeps = unusedColumn && random.chance(0.5);
      reshape(table, column, { ...(keeps && { [unusedColumn]: (row) => row[column] }), [column]: () => null });
      alter(name, `${keeps ? `RENAME COLUMN ${column} TO ${unusedColumn}` : `DROP ${column}`}, ADD ${column} INT`);
    },
    rename({ name, table, unusedName }) {
      if (!unusedName) return;
      tables.set(unusedName, table).delete(name);
      ddl(unusedName, `RENAME TABLE ${name} TO ${unusedName}`);
    },
    swapIn({ name, table, unusedName }) {
      const other = [...tables.keys()].find((one) => one !== name);
      if (!other || !unusedName) return;
      tables.set(unusedName, table).set(name, tables.get(other)).delete(other);
      ddl(name, `RENAME TABLE ${name} TO ${unusedName}, ${other} TO ${name}`);
    },
    create(choice) {
      const column = random.pick(COLUMNS);
      create(choice, [column], `(id INT PRIMARY KEY, ${column} INT)`);
    },
    createLike: (choice) => create(choice, [...choice.table.columns], `LIKE ${choice.name}`),
    drop: ({ name }) => tables.delete(name) && ddl(name, `DROP TABLE ${name}`),
    truncate({ name, table }) {
      table.rows = [];
      ddl(name, `TRUNCATE ${name}`);
    },
  };

  function choose() {
    const pick = (list) => (list.length > 0 ? random.pick(list) : undefined);
    const name = pick([...tables.keys()]);
    const table = tables.get(name);
    const { columns = [] } = table ?? {};
    const unusedName = pick(TABLES.filter((one) => !tables.has(one)));
    const unusedColumn = pick(COLUMNS.filter((one) => !columns.includes(one)));
    return { name, table, unusedName, column: pick(columns), unusedColumn };
  }

  insert(choose());
  insert(choose());
  const length = random.between(6, 11);
  let loadAt = withLoad ? random.between(3, length - 2) : Infinity;
  while (entries.length < length) {
    const choice = choose();
    if (!choice.table) steps.create(choice);
    else if (entries.length < loadAt || choice.table.rows.length === 0)
      random.pick([insert, ...Object.values(steps)])(choice);
    else {
      entries.push({ table: choice.name, load: structuredClone(choice.table) });
      loadAt = Infinity;
    }
  }
  return { names: TABLES, tables, entries };
}
