/** Keeps Glue in step with a hive lake's descriptions. Every call can be repeated. */
import {
  CreateDatabaseCommand,
  CreateTableCommand,
  DeleteTableCommand,
  GetDatabaseCommand,
  GetTableCommand,
  GlueClient,
  type TableInput,
  UpdateTableCommand,
} from "@aws-sdk/client-glue";
import { Stop } from "../../base/errors.ts";
import { errorName, failure, sharedClient } from "../../stores/aws/client.ts";
import { changesTable, latestView, microsTable } from "./glue-tables.ts";
import type { LakeTable } from "./history.ts";
import { VIEW_REVISION, VIEW_SUFFIX } from "./latest-sql.ts";

const glue = sharedClient(GlueClient);
const MISSING = "EntityNotFoundException";
const RACES = ["AlreadyExistsException", "ConcurrentModificationException"];

export async function glueCatalog(DatabaseName: string, location: string, abortSignal: AbortSignal | undefined) {
  const options = { abortSignal };
  /** Gives `undefined` for the errors named. */
  const allowing = <Reply>(names: readonly string[], call: Promise<Reply>) =>
    call.catch((error) => {
      if (!names.includes(errorName(error))) throw failure(`update Glue database ${DatabaseName}`, error);
    });

  async function ours(Name: string) {
    const found = (await allowing([MISSING], glue().send(new GetTableCommand({ DatabaseName, Name }), options)))?.Table;
    if (!found || found.Parameters?.["tailrace.lake"] === location) return found;
    throw new Stop(
      "sink-conflict",
      `Glue already has ${DatabaseName}.${Name}, which does not belong to this lake.`,
      "Drop it, or choose another glue-database, and resume.",
    );
  }

  async function put(input: TableInput, version: string): Promise<void> {
    const TableInput = {
      ...input,
      Parameters: {
        ...input.Parameters,
        "tailrace.lake": location,
        "tailrace.version": version,
        "tailrace.views": String(VIEW_REVISION),
      },
    };
    for (let done: unknown; !done; ) {
      const found = await ours(input.Name as string);
      const { "tailrace.version": theirs = 0, "tailrace.views": revision = 1 } = found?.Parameters ?? {};
      const ahead = Number(BigInt(theirs) - BigInt(version)) || Number(revision) - VIEW_REVISION;
      if (found && ahead >= 0) return;
      done = found
        ? await allowing(
            RACES,
            glue().send(new UpdateTableCommand({ DatabaseName, TableInput, VersionId: found.VersionId }), options),
          )
        : await allowing(RACES, glue().send(new CreateTableCommand({ DatabaseName, TableInput }), options));
    }
  }

  if (!(await allowing([MISSING], glue().send(new GetDatabaseCommand({ Name: DatabaseName }), options)))) {
    await allowing(RACES, glue().send(new CreateDatabaseCommand({ DatabaseInput: { Name: DatabaseName } }), options));
  }
  return {
    async describe(table: LakeTable): Promise<void> {
      const Name = table.alias + VIEW_SUFFIX;
      await put(changesTable(table, location), table.version);
      if (table.micros) await put(microsTable(table, location), table.version);
      if (table.current) await put(latestView(table, table.current, DatabaseName), table.version);
      else if (await ours(Name))
        await allowing([MISSING], glue().send(new DeleteTableCommand({ DatabaseName, Name }), options));
    },
  };
}
