(** * Facts about lists that the standard library lacks *)

From Coq Require Export Arith Bool Lia List Permutation.
Export ListNotations.

(** ** A tactic for rearrangements of [++] and [::] *)

Lemma perm_terminate {A} (l r : list A) : Permutation (l ++ []) (r ++ []) -> Permutation l r.
Proof. now rewrite !app_nil_r. Qed.

Lemma perm_cancel {A} (a l r r' : list A) :
  Permutation r (a ++ r') -> Permutation l r' -> Permutation (a ++ l) r.
Proof. now intros -> ->. Qed.

Lemma perm_look_further {A} (a b r r' : list A) :
  Permutation r (a ++ r') -> Permutation (b ++ r) (a ++ b ++ r').
Proof. intros ->. apply Permutation_app_swap_app. Qed.

(** Write both sides as chains of pieces, then cancel the pieces one at a time. *)
Ltac rearrange :=
  apply perm_terminate;
  repeat match goal with
  | |- context [?x :: ?l] =>
      lazymatch l with [] => fail | _ => change (x :: l) with ([x] ++ l) end
  end;
  rewrite <- ?app_assoc, ?app_nil_l;
  repeat (eapply perm_cancel;
          [repeat first [apply Permutation_refl | apply perm_look_further] |]);
  apply Permutation_refl.

(** ** Filters *)

Lemma filter_perm {A} (f : A -> bool) l r :
  Permutation l r -> Permutation (filter f l) (filter f r).
Proof.
  induction 1 as [| x | x y |]; simpl; try destruct (f x); try destruct (f y);
    eauto using Permutation.
Qed.

Lemma filter_all {A} (f : A -> bool) l : (forall x, In x l -> f x = true) -> filter f l = l.
Proof.
  induction l as [| x l IH]; simpl; intros H; [easy |]. rewrite H, IH; auto.
Qed.

Lemma filter_none {A} (f : A -> bool) l : (forall x, In x l -> f x = false) -> filter f l = [].
Proof.
  induction l as [| x l IH]; simpl; intros H; [easy |]. rewrite H, IH; auto.
Qed.

Lemma filter_length_split {A} (f : A -> bool) l :
  length (filter f l) + length (filter (fun x => negb (f x)) l) = length l.
Proof. induction l as [| x l IH]; simpl; [| destruct (f x); simpl]; lia. Qed.

Lemma filter_length_le {A} (f : A -> bool) l : length (filter f l) <= length l.
Proof. pose proof (filter_length_split f l). lia. Qed.

Lemma filter_length_lt {A} (f : A -> bool) l x :
  In x l -> f x = false -> length (filter f l) < length l.
Proof.
  intros (a & b & ->)%in_split Hx. rewrite filter_app, !app_length. simpl. rewrite Hx.
  pose proof (filter_length_le f a). pose proof (filter_length_le f b). lia.
Qed.

Lemma filter_length_app {A} (f : A -> bool) l a b : Permutation l (a ++ b) ->
  length (filter f l) = length (filter f a) + length (filter f b).
Proof. intros H. now rewrite (filter_perm f _ _ H), filter_app, app_length. Qed.

(** Either [f] rejects some item, or it keeps them all. *)
Lemma filter_witness {A} (f : A -> bool) l :
  length (filter f l) < length l -> exists x, In x l /\ f x = false.
Proof.
  induction l as [| x l IH]; simpl; [lia |]. destruct (f x) eqn:E; simpl; [| eauto].
  intros H. destruct IH as (y & ? & ?); [lia | eauto].
Qed.

Lemma filter_comm {A} (f g : A -> bool) l : filter f (filter g l) = filter g (filter f l).
Proof.
  induction l as [| x l IH]; [easy |]. simpl.
  destruct (f x) eqn:F, (g x) eqn:G; simpl; rewrite ?F, ?G; congruence.
Qed.

Lemma filter_incl {A} (f : A -> bool) a b : incl a b -> incl (filter f a) (filter f b).
Proof. intros H x. rewrite !filter_In. intuition. Qed.

Lemma filter_length_incl {A} (f : A -> bool) a b :
  NoDup a -> incl a b -> length (filter f a) <= length (filter f b).
Proof. auto using NoDup_incl_length, NoDup_filter, filter_incl. Qed.

Lemma forallb_witness {A} (f : A -> bool) l : forallb f l = false -> exists x, In x l /\ f x = false.
Proof. induction l as [| x l IH]; [easy |]. simpl. intros [| (y & ? & ?)%IH]%andb_false_iff; eauto. Qed.

Lemma in_left_part {A} (l a b : list A) x : Permutation l (a ++ b) -> In x a -> In x l.
Proof. intros -> ?. auto with datatypes. Qed.

Lemma in_right_part {A} (l a b : list A) x : Permutation l (a ++ b) -> In x b -> In x l.
Proof. intros -> ?. auto with datatypes. Qed.

Lemma combine_with_map {A B} (f : A -> B) l : combine l (map f l) = map (fun x => (x, f x)) l.
Proof. induction l; simpl; congruence. Qed.
