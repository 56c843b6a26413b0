/**
 * Credentials that their own prefix or frame gives away, so that a hash or an ID is never taken for one.
 * A pattern starts only at the start of a word, which keeps a scan linear. Every repeat has an upper bound,
 * or a word of some megabytes would overflow the stack.
 */
const PATTERNS: Record<string, RegExp> = {
  // Newer installation tokens are long and have dots in them. One with a "_" must look random, unlike a name in code.
  'GitHub token':
    /gh[pousr]_(?:\d{1,20}_[\w-]{16,4096}(?:\.[\w-]{1,8192}){0,2}|(?=\w{0,35}[A-Z])(?=\w{0,35}[a-z])(?=\w{0,35}\d)\w{36,4096}|[A-Za-z0-9]{36,4096})|github_pat_[A-Za-z0-9]{22}_\w{36,4096}/,
  'GitLab token':
    /gl(?:pat|dt|rt|rtr|cbt|ptt|oas|agent)-(?=[\w-]{0,19}[A-Z0-9])[\w-]{20,4096}(?:\.\w{1,8192}){0,2}/,
  'npm token': /npm_[A-Za-z0-9]{36}(?![A-Za-z0-9])/,
  'PyPI token': /pypi-AgE[\w-]{50,4096}/,
  'RubyGems key': /rubygems_[0-9a-f]{48}/,
  'Docker Hub token': /dckr_(?:pat|oat)_[\w-]{27,4096}/,
  'AWS access key': /(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}(?![A-Za-z0-9])/,
  'AWS secret key':
    /(?:aws_secret_access_key|AWS_SECRET_ACCESS_KEY)["' :=]{1,8}(?![\w/+]{30}EXAMPLEKEY)[A-Za-z0-9/+]{40}/,
  'Azure storage key': /AccountKey=[A-Za-z0-9+/]{86}==/,
  'Azure access key': /SharedAccessKey=[A-Za-z0-9+/]{43}=/,
  'Microsoft Entra secret': /[\w~.-]{3}\dQ~[\w~.-]{31,34}(?![\w~.-])/,
  'Google API key': /AIza[\w-]{35}(?![\w-])/,
  'Google OAuth credential': /ya29\.[\w-]{50,4096}|GOCSPX-[\w-]{28}/,
  'Cloudflare token': /cf(?:k|ut|at)_[A-Za-z0-9]{48}/,
  'DigitalOcean token': /do[opr]_v1_[0-9a-f]{64}/,
  'Vercel token': /vc[aikpr]_(?=[A-Za-z]{0,59}\d)(?:[A-Za-z0-9]{50,4096}|[A-Za-z0-9]{24}(?![A-Za-z0-9]))/,
  'Databricks token': /dapi[0-9a-f]{32}(?![A-Za-z0-9])/,
  'Terraform token': /[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,4096}/,
  'Tailscale key': /tskey-[a-z]{2,20}-(?=\w{0,39}\d)\w{8,40}-\w{16,4096}/,
  'Grafana token': /glc_eyJ[A-Za-z0-9+/=]{32,4096}|glsa_[A-Za-z0-9]{32}_[0-9a-f]{8}/,
  'Sentry token': /sntrys_eyJ[\w+/=]{50,4096}|sntryu_[0-9a-f]{64}/,
  'Anthropic API key': /sk-ant-[a-z]{3,5}\d\d-[\w-]{32,4096}/,
  'OpenAI API key': /sk-(?:proj|svcacct|admin)-[\w-]{64,4096}|sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}/,
  'OpenRouter key': /sk-or-v1-[0-9a-f]{64}/,
  'Groq API key': /gsk_[A-Za-z0-9]{52}/,
  'Hugging Face token': /hf_[A-Za-z]{34}(?![A-Za-z0-9])/,
  'Slack token': /xox[abeoprs]-\d{1,16}-[A-Za-z0-9-]{16,4096}|xapp-\d-[A-Za-z0-9-]{32,4096}/,
  'Slack webhook': /hooks\.slack\.com\/services\/T[A-Z0-9]{8,12}\/B[A-Z0-9]{8,12}\/[A-Za-z0-9]{24}/,
  'Discord webhook': /discord(?:app)?\.com\/api\/webhooks\/\d{17,20}\/[\w-]{60,128}/,
  'Atlassian token': /ATATT3[\w=-]{180,4096}/,
  'Linear API key': /lin_api_[A-Za-z0-9]{40}/,
  'Notion token': /ntn_\d{11}[A-Za-z0-9]{35}/,
  'Figma token': /figd_[\w-]{40,4096}/,
  'Stripe key': /[sr]k_live_[A-Za-z0-9]{24,4096}/,
  'SendGrid key': /SG\.[\w-]{22}\.[\w-]{43}/,
  'Shopify token': /shp(?:at|ca|pa|ss)_[0-9a-f]{32}/,
  'Vault token': /hv[sbr]\.[\w-]{90,4096}/,
  '1Password token': /ops_eyJ[\w+/=-]{100,4096}/,
  'age key': /AGE-SECRET-KEY-1[A-Z0-9]{58}/,
  // The header alone, as in a parser's source or in a manual, is no key.
  'private key':
    /-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){0,64}(?:[A-Za-z-]{1,32}: [^\n\\]{1,128}(?:\s|\\[rn]){1,64}){0,4}[A-Za-z0-9+/]{16}[A-Za-z0-9+/=\s\\]{0,65536}(?:-----END [A-Z0-9 ]{1,64}-----)?/,
  // Manuals and tests are full of short ones such as postgres:postgres, so it must be long, with a letter and a digit.
  // One that calls itself a password or a token is a placeholder, and before an image's digest stands its tag.
  'password in a URL':
    /(?<=:\/\/[^\s:/@]{0,128}:)(?=[^@\s]{0,255}\d)(?=[^@\s]{0,255}[A-Za-z])(?![^@\s]{0,255}(?:[Pp]assword|PASSWORD|[Tt]oken|TOKEN))[\w%+=.~!*-]{16,256}(?=@(?!sha\d{3}[:%])\w)/,
};

const KINDS = Object.keys(PATTERNS);
const ALTERNATIVES = Object.values(PATTERNS).map(({ source }) => `(${source})`);
// In JSON or in a URL, a word can follow an escape such as \n or %3D.
const WORD_START = String.raw`(?:(?<![A-Za-z0-9])|(?<=\\[nrt]|%[0-9A-F]{2})|(?=-----))`;
const CREDENTIAL = new RegExp(`${WORD_START}(?:${ALTERNATIVES.join('|')})`, 'g');
/** How a manual shows the form of a token. */
const PLACEHOLDER = /x{16}=*$/i;

function credentialsIn(text: string): RegExpExecArray[] {
  return Array.from(text.matchAll(CREDENTIAL)).filter(([found]) => !PLACEHOLDER.test(found.slice(-18)));
}

/** The kind of the first recognisable credential in `text`, such as "GitHub token". */
export function findCredential(text: string): string | undefined {
  const [match] = credentialsIn(text);
  return match && KINDS.find((_, index) => match[index + 1] !== undefined);
}

/** Where each recognisable credential starts and ends. */
export function credentialSpans(text: string): [number, number][] {
  return credentialsIn(text).map((match) => [match.index, match.index + match[0].length]);
}
