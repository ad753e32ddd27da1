import type { Log } from "../base/runtime.ts";
import type { Window } from "../log/window.ts";
import type { CommitClock } from "../ordering/commit-clock.ts";
import type { Epoch } from "../ordering/epoch.ts";
import type { Continuity } from "./continuity.ts";
import type { Deferral } from "./deferred/deferral.ts";
import type { Loading } from "./loading.ts";
import type { Replay } from "./replay.ts";
import type { Routes } from "./routes.ts";
import type { Router } from "./routing/router.ts";
import type { RowParts } from "./rows.ts";

/** What one round gives its pipeline. */
export interface PipelineParts extends RowParts {
  readonly changes: Window;
  readonly routes: Routes;
  readonly clock: CommitClock;
  /** As the round began. */
  readonly epoch: Epoch;
  /** Left out where no rule has a target. */
  readonly router: Router | undefined;
  /** Left out where there is one lane, and the sink takes its rows one by one. */
  readonly deferral: Deferral | undefined;
  readonly loading: Loading;
  readonly replay: Replay;
  readonly continuity: Continuity;
  readonly log: Log;
}
