package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-mq/warren/api/v1alpha1"
)

const restrictedPod = `{apiVersion: v1, kind: Pod, metadata: {name: trial}, spec: {
  securityContext: {runAsUser: 1, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: c, image: c, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`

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
	s.Eventually(func() error {
		_, err := s.Try(restrictedPod, "create", "--dry-run=server", "--filename=-")
		if !strings.Contains(fmt.Sprint(err), "out of range") {
			return fmt.Errorf("the policy is not in force: %w", err)
		}
		return nil
	})
	s.startOperator(firstImage)
	s.apply("{}")
	if b := s.awaitCondition(v1alpha1.ConditionStalled, "PodRefused", "the user is out of range"); b.Status.AssignedIDs {
		t.Error("the ids were left to the cluster")
	}
	s.apply("{pod: {securityContext: {runAsUser: 100000, fsGroup: 100000}}}")
	s.awaitReady()
}
