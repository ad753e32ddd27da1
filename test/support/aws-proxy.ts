/** Stands before the emulators, and notes each request as the IAM action and resource that AWS would check. */
import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const arn = (service, resource) => `arn:aws:${service}:us-east-1:000000000000:${resource}`;

function s3Calls({ method, url, headers }, body) {
  const { pathname, searchParams } = new URL(url, "http://s3");
  const path = `arn:aws:s3:::${decodeURIComponent(pathname.slice(1)).replace(/\/$/, "")}`;
  if (searchParams.has("delete"))
    return [...body.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => ["s3:DeleteObject", `${path}/${key}`]);
  if (searchParams.has("list-type")) return [["s3:ListBucket", path]];
  // Without ListBucket, a missing key is answered with 403 and not 404.
  const read = [
    ["s3:GetObject", path],
    ["s3:ListBucket", path.split("/")[0]],
  ];
  return method === "PUT" ? [["s3:PutObject", path], ...(headers["if-match"] ? read : [])] : read;
}

function jsonCalls(service, operation, input) {
  const table = input.TableInput?.Name ?? (input.DatabaseName && input.Name);
  const resources = {
    dynamodb: () => [arn(service, `table/${input.TableName ?? Object.keys(input.RequestItems)[0]}`)],
    kinesis: () => [input.StreamARN ?? arn(service, `stream/${input.StreamName}`)],
    secretsmanager: () => [arn(service, `secret:${input.SecretId}-AbCdEf`)],
    glue: () =>
      [
        "catalog",
        `database/${input.DatabaseName ?? input.Name ?? input.DatabaseInput.Name}`,
        ...(table ? [`table/${input.DatabaseName}/${table}`] : []),
      ].map((name) => arn(service, name)),
  };
  return resources[service]().map((resource) => [`${service}:${operation}`, resource]);
}

/** `before` is awaited with each call, and can hold it back. Gives the variables that send a function through it. */
export async function awsProxy(before) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const body = await buffer(incoming);
    const service = /\/(\w+)\/aws4_request/.exec(headers.authorization)[1];
    const calls =
      service === "s3"
        ? s3Calls(incoming, body.toString())
        : jsonCalls(service, headers["x-amz-target"].split(".")[1], JSON.parse(body));
    for (const [action, resource] of calls) await before({ action, resource, body });
    const endpoint = process.env[`AWS_ENDPOINT_URL_${service.toUpperCase()}`] ?? process.env.AWS_ENDPOINT_URL;
    const forwarded = request(endpoint + url, { method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    forwarded.on("error", () => outgoing.destroy()).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const names = ["", "_S3", "_DYNAMODB", "_KINESIS"].map((suffix) => `AWS_ENDPOINT_URL${suffix}`);
  return Object.fromEntries(names.map((name) => [name, `http://127.0.0.1:${server.address().port}`]));
}
