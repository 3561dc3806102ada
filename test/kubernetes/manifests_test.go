//go:build kubernetes

package kubernetes

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

func TestTheManifestsDecodeStrictlyAndTheirAgentsPassCheck(t *testing.T) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "../../deploy/kubernetes")
	require.NoError(t, err)
	var (
		collector  appsv1.DaemonSet
		aggregator appsv1.StatefulSet
		service    corev1.Service
	)
	confs := map[string]string{}
	for _, resource := range built.Resources() {
		var configMap corev1.ConfigMap
		into := map[string]any{
			"apps/v1 DaemonSet": &collector, "apps/v1 StatefulSet": &aggregator, "v1 Service": &service, "v1 ConfigMap": &configMap,
			"v1 Namespace": new(corev1.Namespace), "policy/v1 PodDisruptionBudget": new(policyv1.PodDisruptionBudget),
		}[resource.GetApiVersion()+" "+resource.GetKind()]
		require.NotNil(t, into, resource.GetKind())
		require.NoError(t, yaml.UnmarshalStrict([]byte(resource.MustYaml()), into))
		confs[configMap.Name] = configMap.Data["flume.conf"]
	}

	require.Equal(t, corev1.ClusterIPNone, service.Spec.ClusterIP)
	require.Equal(t, aggregator.Spec.Template.Labels, service.Spec.Selector)
	require.Contains(t, confs[collector.Spec.Template.Spec.Volumes[0].ConfigMap.Name], "dns:///"+service.Name+":41414")
	for _, pod := range []corev1.PodSpec{collector.Spec.Template.Spec, aggregator.Spec.Template.Spec} {
		container := pod.Containers[0]
		i := slices.IndexFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--stop-timeout=") })
		stopTimeout, err := time.ParseDuration(strings.TrimPrefix(container.Args[i], "--stop-timeout="))
		require.NoError(t, err)
		require.Less(t, stopTimeout, time.Duration(*pod.TerminationGracePeriodSeconds)*time.Second)

		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "flume.conf"), []byte(confs[pod.Volumes[0].ConfigMap.Name]), 0o600))
		args := strings.Fields(strings.ReplaceAll(strings.Join(container.Args, " "), container.VolumeMounts[0].MountPath, dir))
		check := exec.CommandContext(t.Context(), string(millrace), append(args, "--dryrun")...)
		for _, variable := range container.Env {
			check.Env = append(check.Environ(), variable.Name+"=value")
		}
		out, err := check.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "0 errors, 0 warnings")
	}
}
