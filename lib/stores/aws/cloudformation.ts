import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { sharedClient, whileTrying } from "./client.ts";

const cloudFormation = sharedClient(CloudFormationClient);

export async function stackOutputs(StackName: string): Promise<Record<string, string>> {
  const { Stacks: [stack] = [] } = await cloudFormation()
    .send(new DescribeStacksCommand({ StackName }))
    .catch(whileTrying(`find stack ${StackName}`));
  return Object.fromEntries(stack?.Outputs?.map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]) ?? []);
}
