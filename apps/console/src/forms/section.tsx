import { Button, Text, Title } from '@mantine/core';
import { ChevronDownIcon, ChevronRightIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { useForm } from './draft';
import { FieldsOf } from './field';
import { isFields, type Path } from './paths';

export function Section({ title, about, children }: { title: string; about?: string; children: ReactNode }): ReactNode {
  return (
    <div className="form-section" role="group" aria-label={title}>
      <div>
        <Title order={2}>{title}</Title>
        {about && (
          <Text c="dimmed" size="xs" mt={4} lh={1.5}>
            {about}
          </Text>
        )}
      </div>
      <div className="fields">{children}</div>
    </div>
  );
}

/** Fields that few need. They start open if one of them is in use. */
export function More({ label, inUse, children }: { label: string; inUse?: boolean; children: ReactNode }): ReactNode {
  const [isOpen, setOpen] = useState(Boolean(inUse));
  return (
    <>
      <div className="wide">
        <Button
          variant="transparent"
          c="var(--busy)"
          size="compact-sm"
          px={0}
          aria-expanded={isOpen}
          leftSection={isOpen ? <ChevronDownIcon /> : <ChevronRightIcon />}
          onClick={() => setOpen(!isOpen)}
        >
          {label}
        </Button>
      </div>
      {isOpen && children}
    </>
  );
}

/** The rest of an object's fields. */
export function MoreOf({ label, path = '', except }: { label: string; path?: Path; except: string[] }): ReactNode {
  const given = useForm().get(path);
  const inUse = isFields(given) && Object.keys(given).some((key) => !except.includes(key));
  return (
    <More label={label} inUse={inUse}>
      <FieldsOf path={path} except={except} />
    </More>
  );
}
