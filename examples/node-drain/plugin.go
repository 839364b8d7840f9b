// This plugin cordons a Node that asks for it and evicts its Pods, as kubectl drain does.
package main

import (
	"fmt"
	"slices"

	"windlass.dev/windlass"
)

const mirror = "kubernetes.io/config.mirror"

type node struct {
	windlass.Metadata `json:"metadata"`
	Spec              struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
}

type pod struct {
	windlass.Metadata `json:"metadata"`
}

var (
	nodes = windlass.Kind[node]{APIVersion: "v1", Kind: "Node", Plural: "nodes", ClusterScoped: true}
	pods  = windlass.Kind[pod]{APIVersion: "v1", Kind: "Pod", Plural: "pods"}
)

type drainer struct{}

func (*drainer) Manifest() (windlass.Manifest, error) {
	asking, running := nodes.Use(windlass.Patch), pods.Use(windlass.Read)
	asking.Selector, asking.Fields = "example.com/drain=true", []string{"spec.unschedulable"}
	running.Subresources = []windlass.Subresource{windlass.SubresourceEviction}
	running.Indexes = map[string][]string{"node": {"spec.nodeName"}}
	running.Fields = []string{`metadata.annotations["` + mirror + `"]`}
	running.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
	// With independent writes, a Pod that its budget protects holds up no other.
	return windlass.Manifest{
		Name: "node-drain", Version: "0.1.0", Primary: asking, Uses: []windlass.Use{running}, IndependentWrites: true,
	}, nil
}

func (*drainer) Reconcile(cx *windlass.Context, n *node) error {
	left, err := pods.FindBy(cx, "node", n.Name, windlass.Query{})
	if err != nil {
		return err
	}
	left = slices.DeleteFunc(left, belongsToNode)
	cx.Gauge("drain_pods_left", float64(len(left)), nil)
	switch {
	case !n.Spec.Unschedulable:
		// In a plan of its own: were it to fail beside evictions, their successors could land here.
		cx.Patch(nodes.RefTo(n), map[string]any{"spec": map[string]bool{"unschedulable": true}})
	case len(left) == 0:
		cx.Event(windlass.Normal, "Drained", "no Pod is left to evict")
	default:
		for _, p := range left {
			cx.Evict(pods.RefTo(p))
		}
		note := fmt.Sprintf("waiting for Pod %s/%s to go (%d left)", left[0].Namespace, left[0].Name, len(left))
		cx.Event(windlass.Normal, "Draining", note)
	}
	return nil
}

func (*drainer) ReportFailure(cx *windlass.Context, _ *node, failures []windlass.WriteFailure) error {
	for _, failure := range failures {
		if failure.Reason == "DisruptionBudget" {
			note := fmt.Sprintf("waiting to evict Pod %s/%s: %s", failure.Target.Namespace, failure.Target.Name, failure.Message)
			cx.Event(windlass.Warning, "DrainBlocked", note)
		}
	}
	return nil
}

// belongsToNode reports whether a DaemonSet or the kubelet would put the Pod straight back.
func belongsToNode(p *pod) bool {
	_, isMirror := p.Annotations[mirror]
	return isMirror || slices.ContainsFunc(p.OwnerReferences, func(owner windlass.OwnerReference) bool {
		return owner.Controller && owner.Kind == "DaemonSet"
	})
}

func init() { windlass.Export(&drainer{}) }

// The host never calls main.
func main() {}
