(** * Selection by rank *)

From KNN Require Export Distance.

(** Split [l], keeping its order, into what is below, level with and above the pivot. *)
Definition partition3 {A} (pivot : A) (l : list A) (le : A -> A -> bool) :=
  (filter (fun x => le x pivot && negb (le pivot x)) l,
   filter (fun x => le x pivot && le pivot x) l,
   filter (fun x => negb (le x pivot)) l).

(** [fuel] only shows Coq that the recursion ends; the list's length is enough. *)
Fixpoint quick_select_loop {A} (fuel i : nat) (l : list A) (le : A -> A -> bool)
  : option (list A * A * list A) :=
  match fuel, l with
  | S fuel', p :: rest =>
      let '(below, level, above) := partition3 p rest le in
      if i <? length below then
        match quick_select_loop fuel' i below le with
        | Some (a, x, b) => Some (a, x, b ++ p :: level ++ above)
        | None => None
        end
      else if length below + length level <? i then
        match quick_select_loop fuel' (i - length below - length level - 1) above le with
        | Some (a, x, b) => Some (a ++ below ++ p :: level, x, b)
        | None => None
        end
      else
        let j := i - length below in
        Some (below ++ firstn j level, p, skipn j level ++ above)
  | _, _ => None
  end.

(** The item of rank [i], with the [i] items before it and the others after it. *)
Definition quick_select {A} (i : nat) (l : list A) (le : A -> A -> bool) :=
  quick_select_loop (length l) i l le.

Section Correctness.
  Context {A : Type} (le : A -> A -> bool).
  Hypothesis le_total : forall x y, le x y = false -> le y x = true.
  Hypothesis le_trans : forall x y z, le x y = true -> le y z = true -> le x z = true.

  (** [l] is rearranged around [x], with [i] items before it. *)
  Definition Selects (i : nat) (l before : list A) (x : A) (after : list A) : Prop :=
    length before = i /\ Permutation l (before ++ x :: after) /\
    (forall y, In y before -> le y x = true) /\ (forall y, In y after -> le x y = true).

  Lemma partition3_spec p l below level above :
    partition3 p l le = (below, level, above) ->
    Permutation l (below ++ level ++ above) /\
    (forall y, In y (below ++ p :: level) -> le y p = true) /\
    (forall y, In y (p :: level ++ above) -> le p y = true).
  Proof.
    assert (Hrefl : le p p = true) by (destruct (le p p) eqn:E; [| rewrite le_total in E]; easy).
    intros [= <- <- <-]. repeat split.
    - induction l as [| x l IH]; simpl; [easy |].
      rewrite IH at 1. destruct (le x p), (le p x); simpl; rearrange.
    - intros y [H | [<- | H]]%in_app_or; auto; now apply filter_In in H as [_ []%andb_prop].
    - intros y [<- | [H | H]%in_app_or]; auto; apply filter_In in H as [_ H].
      + now apply andb_prop in H.
      + now apply le_total, negb_true_iff.
  Qed.

  (** A selection survives adding items that are known to lie on one side. *)
  Lemma selects_add_after i l a x b p extra whole :
    Selects i l a x b -> Permutation whole (l ++ extra) ->
    (forall y, In y l -> le y p = true) -> (forall y, In y extra -> le p y = true) ->
    Selects i whole a x (b ++ extra).
  Proof.
    intros (Hlen & Hl & Ha & Hb) Hwhole Hlow Hhigh. repeat split; auto.
    - rewrite Hwhole, Hl. rearrange.
    - assert (In x l) by (rewrite Hl; apply in_elt). intros y [? | ?]%in_app_or; eauto.
  Qed.

  Lemma selects_add_before i j l a x b p extra whole :
    Selects j l a x b -> Permutation whole (extra ++ l) -> i = j + length extra ->
    (forall y, In y extra -> le y p = true) -> (forall y, In y l -> le p y = true) ->
    Selects i whole (a ++ extra) x b.
  Proof.
    intros (Hlen & Hl & Ha & Hb) Hwhole -> Hlow Hhigh. repeat split; auto.
    - rewrite app_length. lia.
    - rewrite Hwhole, Hl. rearrange.
    - assert (In x l) by (rewrite Hl; apply in_elt). intros y [? | ?]%in_app_or; eauto.
  Qed.

  Lemma quick_select_loop_correct : forall fuel i l, length l <= fuel ->
    match quick_select_loop fuel i l le with
    | Some (before, x, after) => Selects i l before x after
    | None => length l <= i
    end.
  Proof.
    (* Idea: the rank lies in one of the pivot's three parts. Select within that part, by induction
       on the fuel, and add the other two on the sides where they belong. *)
    induction fuel as [| fuel IH]; intros i [| p rest] Hfuel; try (simpl in *; lia).
    cbn [quick_select_loop]. destruct (partition3 p rest le) as [[below level] above] eqn:E.
    apply partition3_spec in E as (Hperm & Hlow & Hhigh).
    pose proof (Permutation_length Hperm) as Hlen. rewrite !app_length in Hlen. simpl in Hfuel.
    destruct (Nat.ltb_spec i (length below));
      [| destruct (Nat.ltb_spec (length below + length level) i)].
    - specialize (IH i below ltac:(lia)).
      destruct (quick_select_loop fuel i below le) as [[[a x] b] |]; [| lia].
      apply selects_add_after with below p; auto with datatypes. rewrite Hperm. rearrange.
    - specialize (IH (i - length below - length level - 1) above ltac:(lia)).
      destruct (quick_select_loop fuel _ above le) as [[[a x] b] |]; [| simpl; lia].
      eapply selects_add_before with (p := p); eauto with datatypes.
      + rewrite Hperm. rearrange.
      + rewrite app_length. simpl. lia.
    - set (j := i - length below). rewrite <- (firstn_skipn j level) in Hperm, Hlow, Hhigh.
      repeat split.
      + rewrite app_length, firstn_length. lia.
      + rewrite Hperm. rearrange.
      + intros y [? | ?]%in_app_or; apply Hlow; auto 6 using in_or_app, in_cons.
      + intros y [? | ?]%in_app_or; apply Hhigh; auto 6 using in_or_app, in_cons.
  Qed.

  (** Under a total preorder, selection splits the list at rank [i]. It gives nothing only
      when [i] is out of range. *)
  Theorem quick_select_correct : forall i l,
    match quick_select i l le with
    | Some (before, x, after) => Selects i l before x after
    | None => length l <= i
    end.
  Proof. intros. now apply quick_select_loop_correct. Qed.
End Correctness.

Example median_of_five : quick_select 2 [4; 1; 5; 2; 3] Nat.leb = Some ([2; 1], 3, [4; 5]).
Proof. reflexivity. Qed.
