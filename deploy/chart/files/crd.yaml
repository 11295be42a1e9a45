# Generated from `deconflict crd`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: registeredclients.deconflict.dev
spec:
  group: deconflict.dev
  names:
    kind: RegisteredClient
    plural: registeredclients
    singular: registeredclient
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.staleWrites.strategy
      name: Strategy
      type: string
    - jsonPath: .spec.ownership.manager
      name: Manager
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Swept")].status
      name: Swept
      type: string
    - jsonPath: .status.conditions[?(@.type=="Hidden")].status
      name: Hidden
      type: string
    - jsonPath: .status.conditions[?(@.status=="False")].message
      name: Cause
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Hidden")].message
      name: Overlap
      priority: 1
      type: string
    - jsonPath: .status.writes.rescued
      name: Rescued
      type: integer
    - jsonPath: .status.writes.refused
      name: Refused
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A client whose needless 409 Conflicts deconflict turns into successful writes.
        properties:
          spec:
            description: Which client's writes deconflict helps, on which resources, and how.
            properties:
              clusterScoped:
                default: false
                description: Also cover cluster-scoped objects, which no namespace label can opt in.
                type: boolean
              kubeSystem:
                description: |-
                  Also cover the named objects in kube-system, once that namespace has opted in. Every rule
                  must have resourceNames.
                type: boolean
              mode:
                default: Enforce
                description: |-
                  Enforce changes writes. Audit reports what would be done and changes nothing. Observe only
                  counts, by user, the stale writes that no other registration covers.
                enum:
                - Enforce
                - Audit
                - Observe
                type: string
              namespaceSelector:
                description: Narrows the namespaces that opted in with the label deconflict.dev/enabled=true.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have exactly these values.
                    type: object
                type: object
              objectSelector:
                description: Narrows the objects, by the labels of the live object.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have exactly these values.
                    type: object
                type: object
              ownership:
                description: Takes fields away from the client's earlier field managers, so that its applies succeed.
                nullable: true
                properties:
                  formerManagers:
                    description: Earlier field managers, where * stands for any text.
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                  manager:
                    description: The field manager that the client applies as.
                    maxLength: 128
                    minLength: 1
                    type: string
                  takeover:
                    default: Release
                    description: |-
                      Release leaves their fields unowned, and deletes nothing. Transfer gives them to the
                      manager, whose next apply deletes those it does not declare.
                    enum:
                    - Release
                    - Transfer
                    type: string
                  yield:
                    description: |-
                      Paths that another program looks after, such as /spec/replicas. An apply under the manager
                      keeps the live value there for as long as it declares what it declared last time.
                    items:
                      maxLength: 1024
                      pattern: ^(/([^/~]|~[01])+)+$
                      type: string
                    maxItems: 64
                    type: array
                required:
                - manager
                type: object
                x-kubernetes-validations:
                - message: manager is one exact name without *, and not deconflict
                  rule: "!self.manager.contains('*') && self.manager != 'deconflict'"
                - message: a bare * would take fields from every manager
                  rule: "!has(self.formerManagers) || self.formerManagers.all(m, m.matches('[^*]'))"
                - message: a path in yield starts with a field that a manifest sets, such as /spec or /data; of the metadata only labels and annotations can yield, and the status cannot
                  rule: "!has(self.yield) || self.yield.all(p, !p.matches('^/([*]|apiVersion|kind|status|metadata)(/|$)') || p.matches('^/metadata/(labels|annotations)(/|$)'))"
                - message: a path in yield names the items of a list by *, since managedFields record no index
                  rule: "!has(self.yield) || self.yield.all(p, p.startsWith('/data/') || !p.matches('/[0-9]+(/|$)'))"
              preserve:
                description: "Paths that the client's updates never change: JSON Pointers, where * is any one segment."
                items:
                  maxLength: 1024
                  pattern: ^(/([^/~]|~[01])+)+$
                  type: string
                maxItems: 64
                type: array
              resources:
                description: What they write, as in a Role.
                items:
                  description: Resources, as in a rule of a Role.
                  properties:
                    apiGroups:
                      description: "API groups: \"\" is the core group, * is every group."
                      items:
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    resourceNames:
                      description: Only the objects with these names.
                      items:
                        type: string
                      type: array
                    resources:
                      description: Plural names, such as deployments, deployments/status, */scale or *.
                      items:
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    staleWrites:
                      description: |-
                        Replaces the whole of spec.staleWrites for these resources. The first rule that matches a
                        write decides.
                      nullable: true
                      properties:
                        guard:
                          description: Paths that the client relies on. If one changed since the client read it, the 409 stays.
                          items:
                            maxLength: 1024
                            pattern: ^(/([^/~]|~[01])+)+$
                            type: string
                          maxItems: 64
                          type: array
                        listKeys:
                          description: Lists that merge item by item, although their schema calls them atomic.
                          items:
                            description: The fields that identify the items of one list.
                            properties:
                              keys:
                                description: Names of the items' fields. A field's value may be an object.
                                items:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                maxItems: 8
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                              path:
                                description: The list, such as /status/parents. In a list on the way to it, * is each item.
                                maxLength: 1024
                                pattern: ^(/([^/~]|~[01])+)+$
                                type: string
                            required:
                            - keys
                            - path
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-map-keys:
                          - path
                          x-kubernetes-list-type: map
                        recomputed:
                          description: |-
                            Paths of gauges, such as /status/readyReplicas: values that the client works out afresh on each
                            pass, and that are no counter, claim or lock. There a write replaces the client's own earlier
                            one. In a status, a string, a time or an atomic list is replaced only if its own path is listed.
                          items:
                            maxLength: 1024
                            pattern: ^(/([^/~]|~[01])+)+$
                            type: string
                          maxItems: 64
                          type: array
                        sameValue:
                          default: Conflict
                          description: |-
                            When both writers made the same change: Conflict, since it may be two increments of one
                            counter, or Accept, for a client that keeps no counters or claims.
                          enum:
                          - Conflict
                          - Accept
                          type: string
                        strategy:
                          default: Merge
                          description: |-
                            Merge keeps both writers' changes. Overwrite lets the write through as it is, which can
                            lose the changes of others. Reject keeps every 409.
                          enum:
                          - Merge
                          - Overwrite
                          - Reject
                          type: string
                        versionInApply:
                          description: |-
                            The resourceVersion in the manifest of an apply: Check, the default, treats it like any
                            other. Ignore stores the apply as if it had none.
                          enum:
                          - Check
                          - Ignore
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: recomputed and listKeys need the strategy Merge
                        rule: self.strategy == 'Merge' || ((!has(self.recomputed) || size(self.recomputed) == 0) && (!has(self.listKeys) || size(self.listKeys) == 0))
                  required:
                  - apiGroups
                  - resources
                  type: object
                maxItems: 256
                minItems: 1
                type: array
              staleWrites:
                default:
                  strategy: Merge
                  sameValue: Conflict
                description: What to do with a write from an old resourceVersion.
                properties:
                  guard:
                    description: Paths that the client relies on. If one changed since the client read it, the 409 stays.
                    items:
                      maxLength: 1024
                      pattern: ^(/([^/~]|~[01])+)+$
                      type: string
                    maxItems: 64
                    type: array
                  listKeys:
                    description: Lists that merge item by item, although their schema calls them atomic.
                    items:
                      description: The fields that identify the items of one list.
                      properties:
                        keys:
                          description: Names of the items' fields. A field's value may be an object.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 8
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        path:
                          description: The list, such as /status/parents. In a list on the way to it, * is each item.
                          maxLength: 1024
                          pattern: ^(/([^/~]|~[01])+)+$
                          type: string
                      required:
                      - keys
                      - path
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                  recomputed:
                    description: |-
                      Paths of gauges, such as /status/readyReplicas: values that the client works out afresh on each
                      pass, and that are no counter, claim or lock. There a write replaces the client's own earlier
                      one. In a status, a string, a time or an atomic list is replaced only if its own path is listed.
                    items:
                      maxLength: 1024
                      pattern: ^(/([^/~]|~[01])+)+$
                      type: string
                    maxItems: 64
                    type: array
                  sameValue:
                    default: Conflict
                    description: |-
                      When both writers made the same change: Conflict, since it may be two increments of one
                      counter, or Accept, for a client that keeps no counters or claims.
                    enum:
                    - Conflict
                    - Accept
                    type: string
                  strategy:
                    default: Merge
                    description: |-
                      Merge keeps both writers' changes. Overwrite lets the write through as it is, which can
                      lose the changes of others. Reject keeps every 409.
                    enum:
                    - Merge
                    - Overwrite
                    - Reject
                    type: string
                  versionInApply:
                    description: |-
                      The resourceVersion in the manifest of an apply: Check, the default, treats it like any
                      other. Ignore stores the apply as if it had none.
                    enum:
                    - Check
                    - Ignore
                    type: string
                type: object
                x-kubernetes-validations:
                - message: recomputed and listKeys need the strategy Merge
                  rule: self.strategy == 'Merge' || ((!has(self.recomputed) || size(self.recomputed) == 0) && (!has(self.listKeys) || size(self.listKeys) == 0))
              subjects:
                description: Who writes, as in a RoleBinding.
                items:
                  description: A user, group or service account.
                  properties:
                    apiGroup:
                      description: "As in a RoleBinding: empty or rbac.authorization.k8s.io. The kind alone decides."
                      nullable: true
                      pattern: ^(rbac\.authorization\.k8s\.io)?$
                      type: string
                    kind:
                      description: ServiceAccount, User or Group.
                      enum:
                      - ServiceAccount
                      - User
                      - Group
                      type: string
                    name:
                      description: The exact name.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    namespace:
                      description: The namespace of a ServiceAccount.
                      maxLength: 63
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a ServiceAccount needs a namespace, and a User or Group has none
                    rule: (self.kind == 'ServiceAccount') == has(self.__namespace__)
                maxItems: 256
                minItems: 1
                type: array
            required:
            - resources
            - subjects
            type: object
            x-kubernetes-validations:
            - message: ownership with clusterScoped needs an objectSelector, or resourceNames in every rule
              rule: "!(self.clusterScoped && has(self.ownership)) || self.resources.all(r, has(r.resourceNames) && size(r.resourceNames) > 0) || (has(self.objectSelector) && ((has(self.objectSelector.matchLabels) && size(self.objectSelector.matchLabels) > 0) || (has(self.objectSelector.matchExpressions) && size(self.objectSelector.matchExpressions) > 0)))"
            - message: kubeSystem needs resourceNames in every rule
              rule: "!has(self.kubeSystem) || !self.kubeSystem || self.resources.all(r, has(r.resourceNames) && size(r.resourceNames) > 0)"
            - message: "the group system:authenticated is every client; name the one to help, or set mode: Observe"
              rule: self.mode == 'Observe' || self.subjects.all(s, s.kind != 'Group' || s.name != 'system:authenticated')
            - message: Observe mode only counts, and takes neither ownership nor preserve; use Audit mode for those
              rule: self.mode != 'Observe' || (!has(self.ownership) && (!has(self.preserve) || size(self.preserve) == 0))
          status:
            description: What the server reports about a registration.
            nullable: true
            properties:
              conditions:
                description: |-
                  Ready: the API server routes this client's writes to deconflict, which has the permissions
                  it needs. Swept, with ownership: the takeover is done on every existing object. Hidden,
                  present only while true: a registration that is earlier by name decides some of its writes.
                  UnknownPath, present only while true: it lists a path that none of its resources has.
                  EarlierMutator, present only while true: some stale writes keep their 409, since a merge could
                  undo what a mutating policy or an earlier webhook does.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              previousWrites:
                description: The same for the last earlier spec under which anything was counted.
                nullable: true
                properties:
                  mode:
                    description: Whether decisions take effect.
                    enum:
                    - Enforce
                    - Audit
                    - Observe
                    nullable: true
                    type: string
                  observedGeneration:
                    description: The generation of the spec that decided these writes.
                    format: int64
                    nullable: true
                    type: integer
                  pathsOmitted:
                    description: Whether more paths clashed than retries can hold.
                    type: boolean
                  refusals:
                    description: The most frequent kinds of refusal.
                    items:
                      description: One kind of refusal.
                      properties:
                        bothAdded:
                          default: 0
                          description: In how many both writers had added different items to an atomic list.
                          format: int64
                          type: integer
                        count:
                          format: int64
                          type: integer
                        other:
                          default: false
                          description: Whether it was another field manager. If neither is so, the writer is not known.
                          type: boolean
                        own:
                          description: Whether the other writer was the client itself.
                          type: boolean
                        passIfRecomputed:
                          description: How many of the sample would pass if the paths that clashed were recomputed.
                          format: int64
                          type: integer
                        passIfVersionIgnored:
                          description: "How many of the sample would pass with versionInApply: Ignore."
                          format: int64
                          type: integer
                        path:
                          description: The first path that clashed, down to the first list. Empty if the reason names none.
                          type: string
                        reason:
                          description: A reason code.
                          type: string
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                        sampled:
                          description: How many of them were decided once more, under other settings.
                          format: int64
                          type: integer
                      required:
                      - count
                      - own
                      - passIfRecomputed
                      - passIfVersionIgnored
                      - path
                      - reason
                      - resource
                      - sampled
                      type: object
                    type: array
                  refused:
                    description: Stale writes that kept their 409.
                    format: int64
                    type: integer
                  rescued:
                    description: Stale writes that were let through.
                    format: int64
                    type: integer
                  rescues:
                    description: In Audit mode, a sample of the conflicts that Enforce would rescue, by what had changed.
                    items:
                      description: The conflicts that Enforce would rescue, and in which the same paths had changed since the read.
                      properties:
                        changed:
                          description: Each goes down to the first list. Many are cut short, until few are left.
                          items:
                            type: string
                          type: array
                        departed:
                          description: In how many the client then dropped or altered its change.
                          format: int64
                          type: integer
                        followed:
                          format: int64
                          type: integer
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                      required:
                      - changed
                      - departed
                      - followed
                      - resource
                      type: object
                    type: array
                  resources:
                    description: The resources with the most stale writes.
                    items:
                      description: The stale writes to one resource.
                      properties:
                        afterRefusal:
                          description: The same for those that Enforce would refuse.
                          properties:
                            altered:
                              description: It made another change to those fields at once.
                              format: int64
                              type: integer
                            dropped:
                              description: It gave the change up.
                              format: int64
                              type: integer
                            late:
                              description: It took many seconds to make the same change, or was still trying.
                              format: int64
                              type: integer
                            repeated:
                              description: It made the same change at once.
                              format: int64
                              type: integer
                          required:
                          - altered
                          - dropped
                          - late
                          - repeated
                          type: object
                        afterRescue:
                          description: In Audit mode, what the client did after a sample of the conflicts that Enforce would rescue.
                          properties:
                            altered:
                              description: It made another change to those fields at once.
                              format: int64
                              type: integer
                            dropped:
                              description: It gave the change up.
                              format: int64
                              type: integer
                            late:
                              description: It took many seconds to make the same change, or was still trying.
                              format: int64
                              type: integer
                            repeated:
                              description: It made the same change at once.
                              format: int64
                              type: integer
                          required:
                          - altered
                          - dropped
                          - late
                          - repeated
                          type: object
                        refused:
                          format: int64
                          type: integer
                        rescued:
                          format: int64
                          type: integer
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                      required:
                      - refused
                      - rescued
                      - resource
                      type: object
                    type: array
                  retries:
                    description: What the client did next at the paths that clashed, for a sample of its writes.
                    items:
                      description: The client's next writes at one path.
                      properties:
                        carried:
                          default: 0
                          description: The same, but the write may have been a patch that only carried the stored value along.
                          format: int64
                          type: integer
                        counted:
                          description: It applied the same difference to the live value, as to a counter.
                          format: int64
                          type: integer
                        gauges:
                          default: 0
                          description: Of all these, the writes in which the path held a number or conditions.
                          format: int64
                          type: integer
                        lowered:
                          default: 0
                          description: Of all these, the writes that had lowered a number.
                          format: int64
                          type: integer
                        other:
                          description: Anything else.
                          format: int64
                          type: integer
                        path:
                          type: string
                        puts:
                          default: 0
                          description: Of all these, the writes that surely were no patch.
                          format: int64
                          type: integer
                        resent:
                          description: It wrote the value that it had sent.
                          format: int64
                          type: integer
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                        stayed:
                          description: The value that it had sent was already stored, and it left it so.
                          format: int64
                          type: integer
                      required:
                      - counted
                      - other
                      - path
                      - resent
                      - resource
                      - stayed
                      type: object
                    type: array
                  since:
                    description: When counting began. It begins again when the spec changes.
                    format: date-time
                    nullable: true
                    type: string
                  takeovers:
                    default: 0
                    description: How often fields were taken from another manager.
                    format: int64
                    type: integer
                  users:
                    description: In Observe mode, the users with the most stale writes.
                    items:
                      description: The stale writes of one user.
                      properties:
                        count:
                          format: int64
                          type: integer
                        missed:
                          default: 0
                          description: How many more it may have had before it was listed.
                          format: int64
                          type: integer
                        namespaces:
                          description: The busiest namespaces. An empty name stands for cluster-scoped objects.
                          items:
                            description: One user's stale writes to one resource, or in one namespace.
                            properties:
                              count:
                                format: int64
                                type: integer
                              missed:
                                default: 0
                                description: How many more it may have had before it was listed.
                                format: int64
                                type: integer
                              name:
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                        other:
                          description: How many came after a write of another. For the rest, that writer is not known.
                          format: int64
                          type: integer
                        own:
                          description: How many came after a write of its own field manager.
                          format: int64
                          type: integer
                        resources:
                          description: The busiest resources, as in deployments.apps/status.
                          items:
                            description: One user's stale writes to one resource, or in one namespace.
                            properties:
                              count:
                                format: int64
                                type: integer
                              missed:
                                default: 0
                                description: How many more it may have had before it was listed.
                                format: int64
                                type: integer
                              name:
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                        user:
                          type: string
                      required:
                      - count
                      - namespaces
                      - other
                      - own
                      - resources
                      - user
                      type: object
                    type: array
                  yields:
                    default: 0
                    description: Applies that were kept from changing a yielded or preserved value.
                    format: int64
                    type: integer
                required:
                - refused
                - rescued
                type: object
              writes:
                description: What became of the client's stale writes. `deconflict report` explains it.
                nullable: true
                properties:
                  mode:
                    description: Whether decisions take effect.
                    enum:
                    - Enforce
                    - Audit
                    - Observe
                    nullable: true
                    type: string
                  observedGeneration:
                    description: The generation of the spec that decided these writes.
                    format: int64
                    nullable: true
                    type: integer
                  pathsOmitted:
                    description: Whether more paths clashed than retries can hold.
                    type: boolean
                  refusals:
                    description: The most frequent kinds of refusal.
                    items:
                      description: One kind of refusal.
                      properties:
                        bothAdded:
                          default: 0
                          description: In how many both writers had added different items to an atomic list.
                          format: int64
                          type: integer
                        count:
                          format: int64
                          type: integer
                        other:
                          default: false
                          description: Whether it was another field manager. If neither is so, the writer is not known.
                          type: boolean
                        own:
                          description: Whether the other writer was the client itself.
                          type: boolean
                        passIfRecomputed:
                          description: How many of the sample would pass if the paths that clashed were recomputed.
                          format: int64
                          type: integer
                        passIfVersionIgnored:
                          description: "How many of the sample would pass with versionInApply: Ignore."
                          format: int64
                          type: integer
                        path:
                          description: The first path that clashed, down to the first list. Empty if the reason names none.
                          type: string
                        reason:
                          description: A reason code.
                          type: string
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                        sampled:
                          description: How many of them were decided once more, under other settings.
                          format: int64
                          type: integer
                      required:
                      - count
                      - own
                      - passIfRecomputed
                      - passIfVersionIgnored
                      - path
                      - reason
                      - resource
                      - sampled
                      type: object
                    type: array
                  refused:
                    description: Stale writes that kept their 409.
                    format: int64
                    type: integer
                  rescued:
                    description: Stale writes that were let through.
                    format: int64
                    type: integer
                  rescues:
                    description: In Audit mode, a sample of the conflicts that Enforce would rescue, by what had changed.
                    items:
                      description: The conflicts that Enforce would rescue, and in which the same paths had changed since the read.
                      properties:
                        changed:
                          description: Each goes down to the first list. Many are cut short, until few are left.
                          items:
                            type: string
                          type: array
                        departed:
                          description: In how many the client then dropped or altered its change.
                          format: int64
                          type: integer
                        followed:
                          format: int64
                          type: integer
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                      required:
                      - changed
                      - departed
                      - followed
                      - resource
                      type: object
                    type: array
                  resources:
                    description: The resources with the most stale writes.
                    items:
                      description: The stale writes to one resource.
                      properties:
                        afterRefusal:
                          description: The same for those that Enforce would refuse.
                          properties:
                            altered:
                              description: It made another change to those fields at once.
                              format: int64
                              type: integer
                            dropped:
                              description: It gave the change up.
                              format: int64
                              type: integer
                            late:
                              description: It took many seconds to make the same change, or was still trying.
                              format: int64
                              type: integer
                            repeated:
                              description: It made the same change at once.
                              format: int64
                              type: integer
                          required:
                          - altered
                          - dropped
                          - late
                          - repeated
                          type: object
                        afterRescue:
                          description: In Audit mode, what the client did after a sample of the conflicts that Enforce would rescue.
                          properties:
                            altered:
                              description: It made another change to those fields at once.
                              format: int64
                              type: integer
                            dropped:
                              description: It gave the change up.
                              format: int64
                              type: integer
                            late:
                              description: It took many seconds to make the same change, or was still trying.
                              format: int64
                              type: integer
                            repeated:
                              description: It made the same change at once.
                              format: int64
                              type: integer
                          required:
                          - altered
                          - dropped
                          - late
                          - repeated
                          type: object
                        refused:
                          format: int64
                          type: integer
                        rescued:
                          format: int64
                          type: integer
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                      required:
                      - refused
                      - rescued
                      - resource
                      type: object
                    type: array
                  retries:
                    description: What the client did next at the paths that clashed, for a sample of its writes.
                    items:
                      description: The client's next writes at one path.
                      properties:
                        carried:
                          default: 0
                          description: The same, but the write may have been a patch that only carried the stored value along.
                          format: int64
                          type: integer
                        counted:
                          description: It applied the same difference to the live value, as to a counter.
                          format: int64
                          type: integer
                        gauges:
                          default: 0
                          description: Of all these, the writes in which the path held a number or conditions.
                          format: int64
                          type: integer
                        lowered:
                          default: 0
                          description: Of all these, the writes that had lowered a number.
                          format: int64
                          type: integer
                        other:
                          description: Anything else.
                          format: int64
                          type: integer
                        path:
                          type: string
                        puts:
                          default: 0
                          description: Of all these, the writes that surely were no patch.
                          format: int64
                          type: integer
                        resent:
                          description: It wrote the value that it had sent.
                          format: int64
                          type: integer
                        resource:
                          description: As in deployments.apps/status.
                          type: string
                        stayed:
                          description: The value that it had sent was already stored, and it left it so.
                          format: int64
                          type: integer
                      required:
                      - counted
                      - other
                      - path
                      - resent
                      - resource
                      - stayed
                      type: object
                    type: array
                  since:
                    description: When counting began. It begins again when the spec changes.
                    format: date-time
                    nullable: true
                    type: string
                  takeovers:
                    default: 0
                    description: How often fields were taken from another manager.
                    format: int64
                    type: integer
                  users:
                    description: In Observe mode, the users with the most stale writes.
                    items:
                      description: The stale writes of one user.
                      properties:
                        count:
                          format: int64
                          type: integer
                        missed:
                          default: 0
                          description: How many more it may have had before it was listed.
                          format: int64
                          type: integer
                        namespaces:
                          description: The busiest namespaces. An empty name stands for cluster-scoped objects.
                          items:
                            description: One user's stale writes to one resource, or in one namespace.
                            properties:
                              count:
                                format: int64
                                type: integer
                              missed:
                                default: 0
                                description: How many more it may have had before it was listed.
                                format: int64
                                type: integer
                              name:
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                        other:
                          description: How many came after a write of another. For the rest, that writer is not known.
                          format: int64
                          type: integer
                        own:
                          description: How many came after a write of its own field manager.
                          format: int64
                          type: integer
                        resources:
                          description: The busiest resources, as in deployments.apps/status.
                          items:
                            description: One user's stale writes to one resource, or in one namespace.
                            properties:
                              count:
                                format: int64
                                type: integer
                              missed:
                                default: 0
                                description: How many more it may have had before it was listed.
                                format: int64
                                type: integer
                              name:
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                        user:
                          type: string
                      required:
                      - count
                      - namespaces
                      - other
                      - own
                      - resources
                      - user
                      type: object
                    type: array
                  yields:
                    default: 0
                    description: Applies that were kept from changing a yielded or preserved value.
                    format: int64
                    type: integer
                required:
                - refused
                - rescued
                type: object
            type: object
        required:
        - spec
        title: RegisteredClient
        type: object
    served: true
    storage: true
    subresources:
      status: {}
