/** Migrations by the real pt-online-schema-change (Debian's percona-toolkit), and by the statements that gh-ost issues. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** `copied` is run between the copy and the swap. */
export function ghostStatements(table, alter, columns, copied = [], database = "shop") {
  const [real, ghost, changelog, old] = [table, `_${table}_gho`, `_${table}_ghc`, `_${table}_del`].map(
    (name) => `\`${database}\`.\`${name}\``,
  );
  return [
    `drop /* gh-ost */ table if exists ${changelog}`,
    `create /* gh-ost */ table ${changelog} (id bigint auto_increment primary key, hint varchar(64), value text)`,
    `create /* gh-ost */ table ${ghost} like ${real}`,
    `alter /* gh-ost */ table ${ghost} ${alter}`,
    `alter /* gh-ost */ table ${ghost} AUTO_INCREMENT=100`,
    `insert into ${changelog} (hint, value) values ('state', 'GhostTableMigrated')`,
    `insert ignore into ${ghost} (${columns}) select ${columns} from ${real}`,
    ...copied,
    `create /* gh-ost */ table ${old} (id int auto_increment primary key) comment='ghost-cut-over-sentry'`,
    `drop /* gh-ost */ table if exists ${old}`,
    `rename /* gh-ost */ table ${real} to ${old}, ${ghost} to ${real}`,
    `drop /* gh-ost */ table if exists ${changelog}`,
    `drop /* gh-ost */ table if exists ${old}`,
  ];
}

export async function migrateOnline(server, sql) {
  const percona = (table, alter, ...options) =>
    promisify(execFile)("pt-online-schema-change", [
      "--no-version-check",
      "--recursion-method=none",
      "--no-check-alter",
      "--execute",
      `--alter=${alter}`,
      ...options,
      `h=127.0.0.1,P=${server.port},u=peer,p=peer,D=shop,t=${table}`,
    ]);
  await sql.query(`CREATE DATABASE shop; CREATE DATABASE other; USE shop;
    CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20), card VARCHAR(20));
    CREATE TABLE orders (id INT PRIMARY KEY, customer INT, CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customers (id));
    CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, body VARCHAR(20), card VARCHAR(20));
    INSERT INTO customers VALUES (1, 'Ann', 'hidden-1'), (2, 'Bo', 'hidden-2');
    INSERT INTO orders VALUES (10, 1), (20, 2);
    INSERT INTO notes VALUES (1, 'one', 'hidden-3')`);
  await percona(
    "customers",
    "ADD COLUMN tier INT NOT NULL DEFAULT 3, MODIFY card VARCHAR(30)",
    "--alter-foreign-keys-method=rebuild_constraints",
  );
  await sql.query("INSERT INTO customers VALUES (3, 'Cy', 'hidden-4', 1)");
  await percona("customers", "CHANGE name title VARCHAR(40)", "--alter-foreign-keys-method=rebuild_constraints");
  await percona("orders", "ADD COLUMN paid INT", "--no-drop-old-table");
  await percona("orders", "ADD COLUMN never INT", "--no-swap-tables");
  // The tool gives a constraint one more underscore each time, and none after two.
  await percona("orders", "DROP FOREIGN KEY _buyer");
  const meanwhile = ["notes", "_notes_gho"].map(
    (name) => `INSERT INTO ${name} (id, body, card) VALUES (2, 'two', 'hidden-5')`,
  );
  await sql.query(ghostStatements("notes", "ADD COLUMN stars INT DEFAULT 5", "id, body, card", meanwhile).join(";"));
  await sql.query(`INSERT INTO orders VALUES (30, 9, 1); UPDATE customers SET tier = 4 WHERE id = 1;
    CREATE TABLE other.copy LIKE orders; INSERT INTO other.copy VALUES (1, 1, 1);
    CREATE TABLE paid AS SELECT * FROM orders WHERE paid; RENAME TABLE paid TO other.paid;
    CREATE TABLE other.parts (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 1; CREATE TABLE spare (id INT PRIMARY KEY);
    ALTER TABLE other.parts EXCHANGE PARTITION p0 WITH TABLE spare;
    INSERT INTO notes VALUES (3, 'last', 'hidden-6', 1)`);
}
