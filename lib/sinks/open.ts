import type { ChangefeedConfig } from "../config/config.ts";
import type { Sink, SinkEnvironment } from "./sink.ts";

/** Loads only the code that this changefeed's sink needs. Nothing is connected to until a round is published. */
export async function openSink({ sink }: ChangefeedConfig, env: SinkEnvironment): Promise<Sink> {
  switch (sink.family) {
    case "files":
      return (await import("./files/sink.ts")).openFileSink(sink, env);
    case "queue":
      return (await import("./queue/sink.ts")).openQueueSink(sink, env);
    case "mysql":
      return (await import("./mysql/sink.ts")).openMysqlSink(sink, env);
  }
}
