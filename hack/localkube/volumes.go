package localkube

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mounts maps a container's mount paths to the local folders that stand for them.
type mounts map[string]string

// localize rewrites a path under a mount, alone or as the value of a --flag=path.
func (m mounts) localize(arg string) string {
	start := strings.IndexByte(arg, '=') + 1
	for dir := arg[start:]; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if local, ok := m[dir]; ok {
			return arg[:start] + local + arg[start+len(dir):]
		}
	}
	return arg
}

// mountVolumes makes each volume's folder, or brings it up to date.
func (p *pod) mountVolumes(ctx context.Context) (mounts, error) {
	dirs := map[string]string{}
	for _, volume := range p.object.Spec.Volumes {
		dir, err := p.prepare(ctx, volume)
		if err != nil {
			return nil, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
		dirs[volume.Name] = dir
	}
	m := mounts{p.spec().TerminationMessagePath: p.terminationFile()}
	for _, mount := range p.spec().VolumeMounts {
		m[filepath.Clean(mount.MountPath)] = filepath.Join(dirs[mount.Name], mount.SubPath)
	}
	return m, nil
}

func (p *pod) prepare(ctx context.Context, volume corev1.Volume) (string, error) {
	dir := filepath.Join(p.dir, volume.Name)
	switch {
	case volume.EmptyDir != nil:
		return dir, os.MkdirAll(dir, 0o700)
	case volume.PersistentVolumeClaim != nil:
		var claim corev1.PersistentVolumeClaim
		if err := p.cluster.cache.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: volume.PersistentVolumeClaim.ClaimName}, &claim); err != nil {
			return "", err
		}
		if claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil && p.container.Load() == nil {
			return "", fmt.Errorf("claim %s is not bound", claim.Name)
		}
		return p.cluster.ClaimDir(&claim), nil
	case volume.Secret != nil:
		files, err := p.secretFiles(ctx, volume.Secret.SecretName, volume.Secret.Items, volume.Secret.Optional)
		if err != nil {
			return "", err
		}
		return dir, writeFiles(dir, files)
	case volume.Projected != nil:
		all := map[string][]byte{}
		for _, source := range volume.Projected.Sources {
			if source.Secret == nil {
				return "", fmt.Errorf("localkube does not support %s", &source)
			}
			files, err := p.secretFiles(ctx, source.Secret.Name, source.Secret.Items, source.Secret.Optional)
			if err != nil {
				return "", err
			}
			maps.Copy(all, files)
		}
		return dir, writeFiles(dir, all)
	}
	return "", fmt.Errorf("localkube does not support %s", &volume.VolumeSource)
}

func (p *pod) secretFiles(ctx context.Context, name string, items []corev1.KeyToPath, optional *bool) (map[string][]byte, error) {
	var secret corev1.Secret
	err := p.cluster.api.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: name}, &secret)
	required := optional == nil || !*optional
	if err != nil && (required || !apierrors.IsNotFound(err)) {
		return nil, err
	}
	if len(items) == 0 {
		return secret.Data, nil
	}
	files := map[string][]byte{}
	for _, item := range items {
		if data, ok := secret.Data[item.Key]; ok {
			files[item.Path] = data
		} else if required {
			return nil, fmt.Errorf("secret %s has no key %s", name, item.Key)
		}
	}
	return files, nil
}

// writeFiles replaces each changed file in one step, so that a reader never sees half of it.
func writeFiles(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, data := range files {
		path := filepath.Join(dir, name)
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(dir+".new", data, 0o600); err != nil {
			return err
		}
		if err := os.Rename(dir+".new", path); err != nil {
			return err
		}
	}
	return nil
}
