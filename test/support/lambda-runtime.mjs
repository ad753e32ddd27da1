import { join } from "node:path";

const { handler } = await import(join(process.env.LAMBDA_TASK_ROOT, "index.mjs"));

process.on("message", (event) => {
  const deadline = Date.now() + 120_000;
  const context = {
    awsRequestId: "request",
    functionName: "function",
    getRemainingTimeInMillis: () => deadline - Date.now(),
  };
  handler(event, context).then(
    () => process.send({}),
    (error) => process.send({ error: error.stack }),
  );
});
