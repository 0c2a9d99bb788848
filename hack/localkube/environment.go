package localkube

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// An environment holds a container's variables by name.
type environment map[string]string

var reference = regexp.MustCompile(`\$\$|\$\([^)]+\)`)

// expand replaces $(NAME) as Kubernetes does: an unknown name stays as it is, and $$ is one dollar.
func (e environment) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := e[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

func (p *pod) environment(ctx context.Context) (environment, error) {
	env := environment{}
	for _, source := range p.spec().EnvFrom {
		if source.SecretRef == nil {
			return nil, fmt.Errorf("localkube does not support %s", &source)
		}
		files, err := p.secretFiles(ctx, source.SecretRef.Name, nil, source.SecretRef.Optional)
		if err != nil {
			return nil, err
		}
		for name, value := range files {
			env[source.Prefix+name] = string(value)
		}
	}
	for _, variable := range p.spec().Env {
		value := env.expand(variable.Value)
		if variable.ValueFrom != nil {
			var err error
			if value, err = p.lookUp(ctx, variable.ValueFrom); err != nil {
				return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
			}
		}
		env[variable.Name] = value
	}
	return env, nil
}

func (p *pod) lookUp(ctx context.Context, source *corev1.EnvVarSource) (string, error) {
	switch {
	case source.FieldRef != nil:
		fields := map[string]string{"metadata.name": p.object.Name, "metadata.namespace": p.object.Namespace, "status.podIP": p.ip}
		for key, value := range p.object.Labels {
			fields["metadata.labels['"+key+"']"] = value
		}
		if value, ok := fields[source.FieldRef.FieldPath]; ok {
			return value, nil
		}
	case source.ResourceFieldRef != nil:
		amounts := p.spec().Resources.Limits
		kind, name, _ := strings.Cut(source.ResourceFieldRef.Resource, ".")
		if kind == "requests" {
			amounts = p.spec().Resources.Requests
		}
		amount, divisor := amounts[corev1.ResourceName(name)], max(1, source.ResourceFieldRef.Divisor.Value())
		return strconv.FormatInt((amount.Value()+divisor-1)/divisor, 10), nil
	case source.SecretKeyRef != nil:
		files, err := p.secretFiles(ctx, source.SecretKeyRef.Name, nil, source.SecretKeyRef.Optional)
		return string(files[source.SecretKeyRef.Key]), err
	}
	return "", fmt.Errorf("localkube does not support %s", source)
}
