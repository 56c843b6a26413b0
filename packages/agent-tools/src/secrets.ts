const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(^|_)(PAT|PASS)|(API|ACCESS|APP|AUTH|DEPLOY|ENCRYPTION|LICENSE|MASTER|PRIVATE|SECRET|SIGNING|SSH)_?KEY)(_|$)/i;
/** Such a variable says where a secret is or how it is used, and its value is ordinary text. */
const ABOUT_A_SECRET = /_(FILE|PATH|DIR|URL|NAME|TYPE|LIMIT|COUNT|LENGTH|TTL)$/i;

/** The values of the variables whose names look secret. */
export function secretsIn(environment: NodeJS.ProcessEnv): string[] {
  return Object.entries(environment).flatMap(([name, value = '']) =>
    SECRET_NAME.test(name) && !ABOUT_A_SECRET.test(name) && !/^(true|false)$/i.test(value) ? value : [],
  );
}
