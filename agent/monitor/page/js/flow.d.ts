// The JSON of /flow, as flow_json.go declares it. Ages are in seconds. The problems of the
// agent itself, such as a rejected edit, have the role "agent".

type State = "IDLE" | "START" | "STOP" | "ERROR";
type Role = "source" | "channel" | "sink";

interface Flow {
  name: string;
  state: State;
  draining: boolean;
  local: boolean;
  problems: Problem[];
  nodes: Component[];
  reload?: { age: number; rejected: boolean };
  deadLetters: { events: number; bytes: number; ratio: number };
}

interface Problem {
  role: Role | "agent";
  name: string;
  kind: string;
  severity: "degraded" | "failing";
  age?: number;
  summary: string;
  nextStep: string;
  detail?: string;
  loss?: Loss;
}

interface Component {
  role: Role;
  name: string;
  type: string;
  state: State;
  losses?: Loss[];
  uptime: number;
  sinceSuccess?: number;
  counts?: Record<string, number>;
  channels?: string[];
  refusedBy?: string[];
  interceptors?: string[];
  drops?: Part[];
  chooser?: string;
  group?: string;
  fill?: Fill;
  lag?: Lag;
}

interface Loss {
  reason: string;
  reports: number;
  events: number;
  bytes: number;
  age: number;
}

interface Fill {
  events: number;
  bytes: number;
  ratio: number;
  durable: boolean;
  age: number;
}

interface Lag {
  unit: "bytes" | "events";
  unread: number;
  part: string;
  parts: number;
  behind: number;
  worst?: { name: string; unread: number }[];
}

interface Part {
  name: string;
  amount: number;
}
