package broker_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// A policy that only refuses gives the pod no group by which to read its volume, so leaving the ids out would not help.
// The end-to-end tests have a cluster that also assigns them.
func TestIDsAreNotLeftToAClusterThatAssignsNone(t *testing.T) {
	s := newSite(t)
	s.Kubectl(strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - {expression: "object.spec.securityContext.?runAsUser.orValue(100000) >= 100000", message: the user is out of range}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec: {policyName: NAMESPACE, validationActions: [Deny]}`, "NAMESPACE", s.Namespace), "apply", "--filename=-")
	s.Eventually(func() error { return s.refusesUser(1) })
	s.startOperator(firstImage)
	s.apply("{}")
	if b := s.awaitCondition(v1alpha1.ConditionStalled, "PodRefused", "the user is out of range"); b.Status.AssignedIDs {
		t.Error("the ids were left to the cluster")
	}
	s.apply("{pod: {securityContext: {runAsUser: 100000, fsGroup: 100000}}}")
	s.awaitReady()
}

func (s *site) refusesUser(id int64) error {
	err := api.Create(s.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "trial"},
		Spec:       corev1.PodSpec{SecurityContext: &corev1.PodSecurityContext{RunAsUser: &id}, Containers: []corev1.Container{{Name: "c", Image: "c"}}},
	}, client.DryRunAll)
	if !strings.Contains(fmt.Sprint(err), "out of range") {
		return fmt.Errorf("the policy is not in force: %w", err)
	}
	return nil
}
