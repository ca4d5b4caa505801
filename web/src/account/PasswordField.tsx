import { t } from "../i18n";
import { Field } from "../ui/Field";

interface Props {
  label: string;
  name: string;
  /** It is being chosen, so a password manager may suggest one. */
  fresh?: boolean;
}

export function PasswordField({ fresh, ...rest }: Props) {
  return (
    <Field
      type="password"
      dir="ltr"
      required
      autocomplete={fresh ? "new-password" : "current-password"}
      hint={fresh ? t().signIn.passwordHint : undefined}
      {...rest}
    />
  );
}
